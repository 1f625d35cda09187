"""Which function exports which estimator."""

from collections.abc import Callable
from typing import Any

import axonal as ax
from axonal.io.onnx import competitive, feedforward, gan, rbf, recurrent, threshold
from axonal.io.onnx.builder import Builder

Exporter = Callable[[Builder, Any], None]

_CLASSIFIERS = ax.MLPClassifier, ax.WardClassifier, ax.NetworkClassifier, ax.ConvClassifier
_REGRESSORS = ax.MLPRegressor, ax.WardRegressor, ax.NetworkRegressor, ax.NeuronGraph
_GANS = [getattr(ax.gan, name) for name in ax.gan.__all__]

# By exact class: a subclass may predict in a way of its own.
EXPORTERS: dict[type, Exporter] = {
    ax.Perceptron: threshold.export_perceptron,
    ax.Adaline: threshold.export_adaline,
    **dict.fromkeys(_CLASSIFIERS, feedforward.export_classifier),
    **dict.fromkeys(_REGRESSORS, feedforward.export_regressor),
    **dict.fromkeys((ax.NARX, ax.Elman, ax.RTRN), recurrent.export_step),
    ax.RBFRegressor: rbf.export_regressor,
    ax.RBFClassifier: rbf.export_classifier,
    ax.RBFInterpolator: rbf.export_interpolator,
    ax.GRNN: rbf.export_grnn,
    ax.PNN: rbf.export_pnn,
    **dict.fromkeys((ax.SOM, ax.KohonenLayer), competitive.export_quantizer),
    ax.LVQ: competitive.export_lvq,
    ax.CounterpropagationClassifier: competitive.export_counterpropagation_classifier,
    ax.CounterpropagationRegressor: competitive.export_counterpropagation_regressor,
    **{cls: gan.export_generator for cls in _GANS if hasattr(cls, "generate")},
    ax.gan.CycleGAN: gan.export_translation,
}


def exporter_of(model: Any, inverse: bool) -> Exporter:
    if inverse:
        if type(model) is not ax.gan.CycleGAN:
            raise NotImplementedError(f"inverse=True is for CycleGAN, not {type(model).__name__}.")
        return gan.export_translation_back
    if hasattr(model, "best_estimator_"):
        raise NotImplementedError(f"Export the best_estimator_ of a {type(model).__name__}.")
    if type(model) not in EXPORTERS:
        raise NotImplementedError(
            f"{type(model).__name__} cannot be exported to ONNX. These can: "
            f"{', '.join(sorted(cls.__name__ for cls in EXPORTERS))}."
        )
    return EXPORTERS[type(model)]
