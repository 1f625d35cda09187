"""Axonal: the classical neural networks as scikit-learn estimators on a C++ core.

Every model is at the top level, as ``axonal.SOM`` is, except for those of ``axonal.gan`` and the
transformers of ``axonal.image``. ``axonal.nn`` builds graphs of layers, ``axonal.plot`` draws, and
``axonal.theory`` counts and proves. ``save``, ``load`` and ``to_onnx`` take fitted models.
"""

import lazy_loader

from axonal.base import config as _config  # noqa: F401 (it sets up the core)

__version__ = "0.1.0"

# The public names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
