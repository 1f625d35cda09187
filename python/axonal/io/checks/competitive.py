"""Maps, competitive layers and counterpropagation."""

from axonal.base.distance import Totals
from axonal.base.parameters import Count, Natural, Positive
from axonal.competitive.counterpropagation import Counterpropagation
from axonal.competitive.grid import Grid
from axonal.competitive.kohonen import KohonenLayer
from axonal.competitive.lvq import LVQ
from axonal.competitive.maxnet import MaxNet
from axonal.competitive.online import OnlineLearner
from axonal.competitive.som import SOM
from axonal.competitive.stars import Instar, Outstar
from axonal.io.checks.inspection import Inspection, rule


def _n_units(state: Inspection) -> int:
    return len(state.array("weights_", "f8", None, state.n_features))


@rule(OnlineLearner)
def _units(state: Inspection) -> None:
    state.space("_space_", state.n_features)
    state.get("_mean_weight_", Positive)
    for name in state.model._STRUCTURE:
        state.get(f"_structure_.{name}", str)


@rule(SOM)
def _map(state: Inspection) -> None:
    state.get("grid_", Grid)
    size = state.get("grid_.rows", Count) * state.get("grid_.columns", Count)
    shape = state.array("weights_", "f8", size, state.n_features).shape
    state.get("_digest_", int | None)
    if state.get("_totals_", Totals | None) is not None:
        state.array("_totals_.weight", "f8", size)
        state.array("_totals_.sums", "f8", *shape)
        if state.is_set("_totals_.missing"):
            state.array("_totals_.missing", "f8", *shape)


@rule(KohonenLayer)
def _layer(state: Inspection) -> None:
    state.get("n_reseeded_", Natural)
    for name in ("hits_", "_wins_"):
        state.array(name, "f8", _n_units(state))


@rule(LVQ)
def _prototypes(state: Inspection) -> None:
    state.indices("_unit_codes_", range(state.n_classes), _n_units(state))
    state.columns("_wild_columns_")


@rule(Instar)
def _instar(state: Inspection) -> None:
    state.array("activity_", "f8", _n_units(state))


@rule(Outstar)
def _outstar(state: Inspection) -> None:
    state.array("weights_", "f8", state.n_features, None)
    state.array("activity_", "f8", state.n_features)
    state.get("_flat_", bool)


@rule(MaxNet)
def _inhibition(state: Inspection) -> None:
    state.all(Positive, "epsilon_ n_features_in_")


@rule(Counterpropagation)
def _counterpropagation(state: Inspection) -> None:
    n_units = _n_units(state)
    state.space("_space_", state.n_features)
    state.require(state.get("_n_blend_", Count) <= n_units, "_n_blend_ exceeds the units")
    state.get("outstar_", Outstar)
    n_classes = state.n_classes if hasattr(state.model, "predict_proba") else None
    outputs = state.nested("outstar_", n_units).array("weights_", "f8", n_units, n_classes)
    if not n_classes:
        state.get("_flat_", bool)
    if state.get("_reversible_", bool):
        state.space("_target_space_", outputs.shape[1])
