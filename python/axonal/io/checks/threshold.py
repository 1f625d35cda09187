"""Threshold neurons."""

import math

from axonal.base.parameters import Natural
from axonal.io.checks.inspection import FLOAT, Inspection, rule
from axonal.threshold import Adaline, LPSeparator, Perceptron, RosenblattPerceptron, TracedNetwork
from axonal.threshold.delta_rule import DeltaRule, Plateau


def _layer(state: Inspection, n_inputs: int, n_units: int) -> tuple[int, ...]:
    state.scaling("_scaling_", state.n_features)
    shape = state.array("_weights_", "f8", n_inputs + 1, n_units).shape
    if isinstance(state.model, DeltaRule):
        state.array("_current_", FLOAT, *shape)
        state.columns("_centred_")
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
    state.columns("_wild_columns_")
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
    width = state.n_features
    n = len(state.array("patterns_", "b1", None, width))
    state.array("_pattern_bits_", "u8", n, math.ceil(width / 64))
    state.indices("pattern_classes_", range(state.n_classes), n)
    state.get("_levels_", tuple[float, float])
    state.get("cutoff_", float)
    for number in range(len(state.get("groups_", list))):
        state.indices(f"groups_.{number}", range(width), None)
