"""Threshold neurons."""

import math

from axonal.base.parameters import Natural
from axonal.io.checks.inspection import FLOAT, Inspection, rule
from axonal.threshold import Adaline, LPSeparator, Perceptron, RosenblattPerceptron, TracedNetwork
from axonal.threshold.delta_rule import DeltaRule, Plateau
from axonal.threshold.linear import Units


def _layer(state: Inspection, n_inputs: int, n_units: int) -> tuple[int, ...]:
    state.get("_units_", Units)
    state.array("_units_.origin", "f8", n_inputs)
    state.columns("_units_.centred")
    shape = state.array("_units_.weights", "f8", n_inputs + 1, n_units).shape
    if isinstance(state.model, DeltaRule):
        state.array("_current_", FLOAT, *shape)
        state.scaling("_scaling_", state.n_features)
        state.columns("_wild_columns_")
        state.get("_plateau_", Plateau)
        state.get("n_updates_", Natural)
    return shape


@rule(Perceptron)
def _perceptron(state: Inspection) -> None:
    n_inputs, n_classes = state.n_features, state.n_classes
    if isinstance(state.model, RosenblattPerceptron):
        wiring = state.indices("sensors_", range(n_inputs), None, None).shape
        n_inputs, dtype = wiring[0], state.array("_current_", FLOAT, None, None).dtype.str
        state.array("signs_", dtype, *wiring)
        state.array("thresholds_", dtype, n_inputs)
    state.array("_mean_", "f8", *_layer(state, n_inputs, 1 if n_classes == 2 else n_classes))
    state.all(float, "_rows_in_mean_ _pocket_errors_ _unit_step_")


@rule(Adaline)
def _adaline(state: Inspection) -> None:
    n_units = state.scaling("_target_scaling_", 1 if state.get("_flat_", bool) else None)
    _layer(state, state.n_features, n_units)
    state.all(float, "_largest_norm_ _target_power_ _share_")
    state.get("_running_down_", bool)


@rule(LPSeparator)
def _separator(state: Inspection) -> None:
    n_pairs = math.comb(state.n_classes, 2)
    _layer(state, state.n_features, n_pairs)
    state.indices("pairs_", range(state.n_classes), n_pairs, 2)


@rule(TracedNetwork)
def _traced(state: Inspection) -> None:
    n = len(state.array("_pattern_bits_", "u8", None, math.ceil(state.n_features / 64)))
    state.indices("pattern_classes_", range(state.n_classes), n)
    state.get("_levels_", tuple[float, float])
    state.get("cutoff_", float)
