"""The two marks of an ill-conditioned interpolant: wild swings, and values that it misses."""

import numpy as np
from scipy.linalg import LinAlgWarning

from axonal.base.messages import warn
from axonal.base.samples import Array
from axonal.rbf.sites import middle_and_reach

# Among the sites, a result is wild if it lies this many half-ranges from the middle of the values.
_WILD = 5

# A misfit of this fraction of the range that is not wild is no longer exact interpolation.
_INEXACT = 1e-5

# The fractions of the way from one site to others at which a new interpolant is inspected.
_STRIDES = 0.5 ** (1 + np.arange(24)[:, None] % 8)


def expected_range(values: Array, *, has_polynomial: bool) -> Array:
    """For each output, the lowest and the highest result that is not wild."""
    middle, reach = middle_and_reach(values)
    # Without a polynomial, the interpolant falls to zero between sites.
    with np.errstate(over="ignore"):
        limit = _WILD * reach + (1e-6 if has_polynomial else _WILD) * abs(middle)
        return np.array([middle - limit, middle + limit]).clip(-8e307, 8e307)


def probes(points: Array, weights: Array) -> Array:
    """Where to look for swings: from the sites with the largest weights, towards other sites."""
    suspects = points[abs(weights).max(axis=1).argsort()[-4:], None]
    others = points[np.arange(len(_STRIDES)) * len(points) // len(_STRIDES)]
    return (suspects + _STRIDES * (others - suspects)).reshape(-1, points.shape[1])


def warn_if_inexact(misfit: Array, expected: Array) -> None:
    if (misfit > _INEXACT * (expected[1] - expected[0])).any():
        warn(
            "The system is too ill-conditioned to be solved exactly, so the interpolant may miss "
            f"values by about {misfit.max():.1g}. Raise epsilon or smoothing, or set them to "
            '"auto".',
            LinAlgWarning,
        )


def warn_wild() -> None:
    warn(
        "The interpolant swings far beyond its values between the sites. Sites that nearly "
        "coincide may disagree, or the kernel may be too flat. Set smoothing and epsilon to "
        '"auto".',
        LinAlgWarning,
    )
