"""Feed-forward networks."""

from typing import Literal

from axonal.base.levenberg import LMState
from axonal.base.parameters import Count, Natural
from axonal.base.samples import Array
from axonal.feedforward.base import FeedForward
from axonal.feedforward.classifier import Classifier
from axonal.feedforward.neuron_graph import NeuronGraph
from axonal.feedforward.regressor import Regressor
from axonal.feedforward.rprop import rprop_start
from axonal.feedforward.ward import WardClassifier, WardRegressor
from axonal.io.checks.inspection import FLOAT, Inspection, rule


@rule(FeedForward)
def _network(state: Inspection) -> None:
    n_outputs = state.get("n_outputs_", Count)
    graph = state.graph("_layers_", state.n_features, n_outputs)
    size = graph.n_parameters
    dtype = state.array("_parameters_", FLOAT, size).dtype.str
    state.scaling("_input_scaling_", state.n_features)
    state.columns("_wild_columns_")
    state.scaling("_sum_scaling_", n_outputs)
    state.all(Natural, "_stalled_epochs_ t_")
    state.all(float | None, "best_loss_ best_validation_score_")
    if state.is_set("validation_scores_"):
        state.curve("validation_scores_")
    if state.is_set("_iterate_"):
        state.array("_iterate_", dtype, size)
    if solver := state.get("_solver_", str):
        state.array("_steps_", "i8", 1)
        state.all(float, "_rate_factor_ _last_value_")
        state.get("_lm_state_", LMState)
        if solver in ("adam", "sgd"):
            state.array("_moments_", dtype, 2, size)
        elif solver == "rprop":
            state.array("_moments_", "f8", *rprop_start(int(graph.trainable().sum())).shape)
        state.get("_moments_", Array)


@rule(Classifier)
def _classifier(state: Inspection) -> None:
    n_classes, multilabel = state.n_classes, state.get("_multilabel_", bool)
    one_logit = n_classes == 2 and not multilabel and state.get("n_outputs_") == 1
    state.equal("n_outputs_", n_classes - one_logit)
    state.scaling("_target_scaling_", n_classes if multilabel else 1)
    state.get(
        "out_activation_", Literal["logistic"] if multilabel or one_logit else Literal["softmax"]
    )


@rule(Regressor)
def _regressor(state: Inspection) -> None:
    state.get("_log_link_", bool)
    state.scaling("_target_scaling_", state.get("n_outputs_"))


@rule(WardClassifier)
@rule(WardRegressor)
def _blocks(state: Inspection) -> None:
    layers = state.get("_layers_")
    state.require(
        sum(state.get("_part_widths_", tuple[Count, ...])) == layers[layers[-1].inputs[0]].width,
        "_part_widths_ does not add up to what the last layer reads",
    )


@rule(NeuronGraph)
def _neurons(state: Inspection) -> None:
    size = len(state.get("_parameters_"))
    vertices = range(len(state.indices("_bias_at_", range(-size, size), None)))
    n_edges = len(state.indices("_weight_at_", range(size), None))
    state.array("_given_weights_", "f8", n_edges)
    state.indices("edges_", vertices, n_edges, 2)
    state.indices("inputs_", vertices, state.n_features)
    state.indices("outputs_", vertices, state.get("n_outputs_"))
    activations = state.get("_activations_", tuple[tuple[str, float], ...])
    state.require(len(activations) == len(vertices), "_activations_ needs one for each vertex")
