"""What the fitted state of each estimator must be: its types, shapes and indices.

A checksum shows that a file is as it was written, not that Axonal wrote it. The packed arrays that
only the core reads are left to its bindings, which check them on every call.
"""

from typing import Any

from sklearn.base import BaseEstimator

from axonal.base.estimator import Estimator
from axonal.base.parameters import Count, Natural, check_argument, check_parameters
from axonal.base.training import IterativeEstimator
from axonal.io.checks import competitive, feedforward, gan, image, memory, rbf, recurrent, threshold
from axonal.io.checks.inspection import RULES, Inspection, checked_graph, rule
from axonal.io.table import NAMES, SCALERS
from axonal.nn import Graph

# Importing these registers their rules.
__all__ = [
    "competitive",
    "feedforward",
    "gan",
    "image",
    "memory",
    "rbf",
    "recurrent",
    "threshold",
    "verify",
]


def verify(value: Any) -> None:
    """Raise ``ValueError`` unless every estimator, record and graph in ``value`` is consistent."""
    if isinstance(value, BaseEstimator):
        verify(vars(value))
        if isinstance(value, Estimator) and value.__sklearn_is_fitted__():
            check_parameters(value)
            for cls in reversed(type(value).__mro__):
                if cls in RULES:
                    RULES[cls](Inspection(value))
        elif type(value) in SCALERS.values():
            _scaler(Inspection(value))
    elif isinstance(value, Graph):
        verify(value.layers)
        checked_graph(value.layers)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            if type(item) not in (float, int, str):
                verify(item)
        if type(value) in NAMES:
            for name, hint in type(value).__annotations__.items():
                check_argument(f"{NAMES[type(value)]}.{name}", getattr(value, name), hint)


@rule(Estimator)
def _columns(state: Inspection) -> None:
    if state.has("feature_names_in_"):
        state.array("feature_names_in_", "", state.n_features)


def _scaler(state: Inspection) -> None:
    _columns(state)
    for name in ("center_", "mean_", "min_", "scale_"):
        if state.has(name) and state.is_set(name):
            state.array(name, "f8", state.n_features)


@rule(IterativeEstimator)
def _counters(state: Inspection) -> None:
    state.all(Natural, "_seed_ _epoch_ n_iter_")
    state.get("_schedule_length_", Count)
    state.curve("loss_curve_")
