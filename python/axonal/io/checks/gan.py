"""GANs."""

from axonal.base.parameters import Count, Natural
from axonal.gan import BEGAN, CycleGAN, ImprovedDCGAN, ProgressiveGAN
from axonal.gan.base import Adversarial
from axonal.gan.coded import ConditionalGAN, InfoGAN
from axonal.gan.domain import Domain
from axonal.gan.latent import LatentGAN
from axonal.gan.measured import MeasuredGAN
from axonal.gan.state import State
from axonal.gan.tails import Tails
from axonal.io.checks.inspection import FLOAT, Inspection, rule


def _domain(state: Inspection, number: int, width: int | None) -> int:
    """Returns its width."""
    path = f"_domains_.{number}"
    width = state.scaling(path, width, Domain)
    for name in ("mean", "low", "high"):
        state.array(f"{path}.{name}", "f8", width)
    state.shape(f"{path}.shape", width)
    if state.get(f"{path}.tails", Tails | None):
        state.require(not state.get(f"{path}.image"), "images have no tails")
        n_tails = len(state.indices(f"{path}.tails.columns", range(width), None))
        for name in Tails._fields[1:]:
            state.array(f"{path}.tails.{name}", "f8", n_tails)
    if state.get(f"{path}.image"):
        state.get(f"{path}.image", tuple[int, int, int])
        state.shape(f"{path}.image", width)
    return width


def _player(state: Inspection, name: str, n_inputs: int, n_outputs: int | None) -> None:
    path = f"_states_.{name}"
    state.get(path, State)
    size = state.graph(f"{path}.layers", n_inputs, n_outputs).n_parameters
    dtype = state.array(f"{path}.parameters", FLOAT, size).dtype.str
    state.array(f"{path}.iterate", dtype, size)
    state.array(f"{path}.moments", dtype, 2, size)
    state.array(f"{path}.steps", "i8", 1)


@rule(Adversarial)
def _history(state: Inspection) -> None:
    for name in state.get("history_", dict):
        state.curve(f"history_.{name}")


@rule(LatentGAN)
def _players(state: Inspection) -> None:
    model, width = state.model, _domain(state, 0, state.n_features)
    if isinstance(model, ConditionalGAN):
        state.array("class_prior_", "f8", state.n_classes)
    if isinstance(model, InfoGAN):
        state.get("n_categories_", Count)
        state.get("n_continuous_", Natural)
    _player(state, "generator", state.get("latent_dim_", Count) + model._n_codes(), width)
    gives_features = isinstance(model, ImprovedDCGAN | BEGAN)
    _player(state, "discriminator", width, None if gives_features else model._n_outputs())


@rule(MeasuredGAN)
def _measure(state: Inspection) -> None:
    state.get("_watched_from_", Natural)


@rule(BEGAN)
def _equilibrium(state: Inspection) -> None:
    state.get("k_", float)


@rule(ProgressiveGAN)
def _stages(state: Inspection) -> None:
    state.get("_stage_", Natural)
    state.all(float, "_fade_steps_ _steps_done_")
    state.get("resolutions_", list)
    state.get("resolutions_", tuple[tuple[Count, Count], ...])
    for number in range(len(state.get("_earlier_", tuple))):
        graph = state.graph(f"_earlier_.{number}.0", state.model.latent_dim_, state.n_features)
        state.array(f"_earlier_.{number}.1", FLOAT, graph.n_parameters)


@rule(CycleGAN)
def _translators(state: Inspection) -> None:
    state.get("_columns_of_b_", tuple[str, ...])
    a, b = _domain(state, 0, state.n_features), _domain(state, 1, None)
    for name, own, other in (("A", a, b), ("B", b, a)):
        _player(state, f"generator of {name}", other, own)
        _player(state, f"discriminator of {name}", own, None)
