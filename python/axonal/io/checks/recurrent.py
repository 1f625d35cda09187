"""Recurrent networks."""

from typing import Literal

from axonal import _core
from axonal.base.levenberg import LMState
from axonal.base.parameters import Count, Natural
from axonal.io.checks.inspection import FLOAT, Inspection, rule
from axonal.recurrent.objective import Prior
from axonal.recurrent.simulation import Simulating
from axonal.recurrent.wiring import Wiring


@rule(Simulating)
def _cell(state: Inspection) -> None:
    wiring = state.get("_wiring_", Wiring)
    if state.get("_wiring_.n_inputs", Natural):
        state.equal("n_features_in_", wiring.n_inputs)
    state.equal("n_outputs_", state.get("_wiring_.n_outputs", Count))
    state.all(tuple[Count, ...], "_wiring_.output_lags _wiring_.hidden_sizes")
    state.get("_wiring_.input_lags", tuple[Natural, ...])
    state.equal("input_lags_", wiring.input_lags)
    state.equal("output_lags_", wiring.output_lags)
    state.get("_wiring_.readout", Literal["hidden", "linked", "peer"])
    state.require(wiring.activation in _core.ActivationKind.__members__, "activation is unknown")
    state.require(wiring.hidden_sizes or not wiring.has_context, "a context needs a hidden layer")
    size = len(state.array("_weights_", "f8", wiring.n_weights))
    state.array("_scaling_", "f8", 2, wiring.n_inputs + wiring.n_outputs)
    if state.is_set("_ranges_"):
        state.array("_ranges_", "f8", 3, wiring.n_inputs + wiring.n_outputs)
    state.get("_noise_", tuple[float, float, float])
    state.get("_output_names_", tuple[str, ...])
    state.get("solver_", Literal["lm", "adam", "sgd"])
    state.get("alpha_", float)
    state.get("_y_is_vector_", bool)
    if state.is_set("_step_state_"):
        state.array("_step_state_", "f8", None)

    state.array("_moments_", FLOAT, 2, size)
    state.array("_n_updates_", "i8", 1)
    state.get("_levenberg_", LMState)
    state.curve("validation_loss_curve_")
    if state.get("_prior_", Prior | None) is not None:
        state.array("_prior_.centre", "f8", size)
        state.array("_prior_.spread", "f8", size)
    if state.is_set("_stream_"):
        state.get("_stream_.0", Natural)
        state.array("_stream_.1", FLOAT, None)
