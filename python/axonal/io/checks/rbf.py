"""RBF networks, kernel averages and interpolants."""

import math

from axonal.base.parameters import Count, NonNegative, Positive
from axonal.io.checks.inspection import Inspection, rule
from axonal.rbf.averaging import GRNN, PNN
from axonal.rbf.base import RadialEstimator
from axonal.rbf.dense import GlobalInterpolant
from axonal.rbf.embedding import Embedding
from axonal.rbf.estimators import RBFClassifier, RBFRegressor
from axonal.rbf.hybrid import Hybrid
from axonal.rbf.interpolator import Degree, RBFInterpolator
from axonal.rbf.kernels import Basis, Kernel
from axonal.rbf.layer import Layer
from axonal.rbf.local import LocalInterpolant
from axonal.rbf.sites import Sites
from axonal.rbf.values import ValueKind


def _layer(state: Inspection, path: str, n_centers: int | None, width: int) -> None:
    state.get(path, Layer)
    centers = state.array(f"{path}.centers", "f8", n_centers, width)
    widths = state.array(f"{path}.widths", "f8", len(centers))
    state.require((widths > 0).all(), f"{path}.widths must be positive")
    state.get(f"{path}.kernel", Kernel)
    state.metric(f"{path}.metric", width)


@rule(RadialEstimator)
def _geometry(state: Inspection) -> None:
    width = state.scaling("_embedding_.columns", state.n_features)
    if state.get("_embedding_", Embedding).matrix is not None:
        width = state.array("_embedding_.matrix", "f8", width, None).shape[1]
    _layer(state, "_layer_", None, width)


def _n_targets(state: Inspection) -> int:
    return state.scaling("_target_scaling_", 1 if state.get("_is_vector_", bool) else None)


@rule(GRNN)
def _grnn(state: Inspection) -> None:
    state.array("_terms_", "f8", _n_targets(state) + 1, state.get("_layer_").size)


@rule(PNN)
def _pnn(state: Inspection) -> None:
    state.array("_terms_", "f8", state.n_classes + 1, state.get("_layer_").size)


def _readout(state: Inspection, n_outputs: int, *shape: int) -> Inspection | None:
    """Returns the perceptron layers, if there are any."""
    layer = state.get("_layer_")
    state.get("alpha_", NonNegative)
    state.get("_loss_", float)
    state.array("coef_", "f8", *shape, layer.size)
    state.array("intercept_", "f8", *shape)
    if state.get("_descent_", Hybrid | None) is not None:
        n_centers, width = layer.centers.shape
        _layer(state, "_descent_.layer", n_centers, width)
        state.array("_descent_.readout.weights", "f8", n_outputs, layer.size)
        state.array("_descent_.readout.bias", "f8", n_outputs)
        state.array("_descent_.steps", "f8", 3, n_centers * (width + 1))
    return state.nested("head_", layer.size) if state.is_set("head_") else None


@rule(RBFRegressor)
def _regressor(state: Inspection) -> None:
    n = _n_targets(state)
    if head := _readout(state, n, *(() if state.get("_is_vector_") else (n,))):
        head.equal("n_outputs_", n)


@rule(RBFClassifier)
def _classifier(state: Inspection) -> None:
    n = state.n_classes
    state.get("_sharpness_", float)
    if head := _readout(state, n, 1 if n == 2 else n):
        head.array("classes_", "", n)


def _sites(state: Inspection, path: str, n_outputs: int) -> int:
    """Returns their number."""
    state.get(path, Sites)
    n = len(state.array(f"{path}.points", "f8", None, state.n_features))
    state.array(f"{path}.values", "f8", n, n_outputs)
    for name, dtype in (("weights", "f8"), ("slack", "f8"), ("rows", "i8")):
        state.array(f"{path}.{name}", dtype, n)
    return n


@rule(RBFInterpolator)
def _interpolant(state: Inspection) -> None:
    state.scaling("_scaling_", state.n_features)
    state.get("_value_kind_", ValueKind)
    n_values = math.prod(state.get("_value_kind_.shape", tuple[Count, ...]))
    n_outputs = n_values * (2 if state.get("_value_kind_.is_complex", bool) else 1)
    state.array("_expected_", "f8", 2, n_outputs)
    interpolant = state.get("_interpolant_", GlobalInterpolant | LocalInterpolant)
    state.get("_interpolant_.basis", Basis)
    state.get("_interpolant_.basis.kernel", Kernel)
    state.get("_interpolant_.basis.shape", Positive)
    state.get("_interpolant_.basis.smoothing", NonNegative)
    n, degree = _sites(state, "_interpolant_.sites", n_outputs), state.get("degree_", Degree)
    state.equal("_interpolant_.basis.degree", degree)
    if isinstance(interpolant, GlobalInterpolant):
        n_axes = min(state.n_features, n - 1) if degree > 0 else 0
        n_terms = math.comb(n_axes + degree, n_axes) if degree >= 0 else 0
        state.array("_interpolant_.weights", "f8", n_outputs, n)
        state.array("_interpolant_.frame", "f8", n_axes, state.n_features + 2)
        state.array("_interpolant_.tail", "f8", n_outputs, n_terms)
    else:
        state.require(state.get("_interpolant_.k", Count) <= n, "_interpolant_.k exceeds the sites")
        state.array("_interpolant_.cuts", "f8", len(state.get("_interpolant_.cuts")), 2)
        state.get("_interpolant_.max_gain", float)
