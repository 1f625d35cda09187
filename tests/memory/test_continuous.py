import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad, solve_ivp
from sklearn.exceptions import ConvergenceWarning

import axonal as ax
from tests.memory import reference
from tests.memory.reference import RULES, correlated, damaged, hollow, random_signs


def symmetric(rng, n, scale=1.0):
    half = rng.normal(0, scale, (n, n))
    return hollow(half + half.T)


@pytest.mark.filterwarnings("ignore::axonal.CapacityWarning")
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("shape", [(1, 1), (4, 17), (5, 130), (70, 300), (40, 70)])
def test_steps_are_eulers(rule, shape, target, dtype, rng):
    X, probes = random_signs(rng, *shape), rng.normal(size=(7, shape[1]))
    b, R = rng.normal(0, 0.1, shape[1]), rng.uniform(0.5, 2, shape[1])
    options = {"gain": 2, "input_gain": 0.3, "max_sweeps": 3, "tol": 0, "dtype": dtype}
    net = ax.ContinuousHopfield(rule, biases=b, resistance=R, **options).fit(X)
    W, u = RULES[rule](X), probes
    for _ in range(3):
        u = u + net.step_ * (-u / R + np.tanh(2 * u) @ W + b + 0.3 * probes)
    assert_allclose(net.trace(probes).states, np.tanh(2 * u), atol=200 * np.finfo(dtype).eps)


def test_the_end_state_solves_the_differential_equation(rng):
    W, b, probe = symmetric(rng, 12, 0.1), rng.normal(size=12), rng.normal(size=12)
    net = ax.ContinuousHopfield(weights=W, biases=b, gain=1, tol=1e-10, dtype="float64").fit()
    path = solve_ivp(lambda _, u: -u + W @ np.tanh(u) + b, (0, 200), probe, rtol=1e-9, atol=1e-11)
    assert_allclose(net.recall(probe), np.tanh(path.y[:, -1]), atol=1e-7)


def test_the_lyapunov_function_has_its_three_terms(rng):
    W, b, R, y = symmetric(rng, 5), rng.normal(size=5), rng.uniform(1, 2, 5), rng.uniform(-1, 1, 5)
    y[0] = 1
    net = ax.ContinuousHopfield(weights=W, biases=b, resistance=R, gain=3, dtype="float64").fit()
    leaks = [quad(np.arctanh, 0, value)[0] / 3 for value in y]
    assert net.energy(y) == pytest.approx(-y @ W @ y / 2 + (leaks / R).sum() - b @ y)
    with pytest.raises(ValueError, match="from -1 to 1"):
        net.energy(2 * y)


@given(
    seed=st.integers(0, 2**32),
    n=st.integers(1, 170),
    gain=st.sampled_from([0.3, 3, 50]),
    input_gain=st.sampled_from([0, 0.7]),
    source=st.sampled_from(["weights", "inhibition", *RULES]),
)
@pytest.mark.filterwarnings("ignore::axonal.CapacityWarning")
def test_the_lyapunov_function_never_rises(seed, n, gain, input_gain, source):
    rng = np.random.default_rng(seed)
    net = ax.ContinuousHopfield(gain=gain, input_gain=input_gain, max_sweeps=60, dtype="float64")
    net.set_params(biases=rng.normal(size=n), resistance=rng.uniform(0.3, 3, n))
    if source in RULES:
        net.set_params(rule=source).fit(random_signs(rng, n // 6 + 1, n))
    else:
        net.set_params(weights=symmetric(rng, n) - 5 * (source == "inhibition") * (1 - np.eye(n)))
        net.fit()
    probes = rng.normal(0, 0.5, (3, n))
    trace = net.trace(probes)
    assert (np.diff(trace.energy_path) <= 1e-12 * abs(trace.energy_path).max()).all()
    assert_allclose(trace.energy_path[:, -1], net.energy(trace.states, probes), atol=1e-9)


def test_it_recalls_grey_probes_on_the_scale_of_its_patterns(rng):
    X = correlated(rng, 8, 400)
    images = np.where(X > 0, 255, 0).astype(np.uint8).reshape(8, 20, 20)
    probes = images + rng.normal(0, 70, images.shape)
    probes[:, :3] = np.nan
    trace = ax.ContinuousHopfield().fit(images).trace(probes)
    assert_allclose(trace.states, images, atol=0.1)
    assert trace.converged.all()
    assert_array_equal(trace.nearest, range(8))
    assert (trace.kind == "stored").all()


def test_handwritten_letters_are_recalled(rng):
    X = reference.letters()
    assert_allclose(ax.ContinuousHopfield().fit(X).recall(damaged(rng, X, 0.1)), X, atol=1e-2)


def test_a_low_gain_forgets_everything(rng):
    with pytest.warns(ax.CapacityWarning):
        ax.ContinuousHopfield(gain=0.5).fit(random_signs(rng, 3, 50))


def test_as_a_filter_it_removes_noise_and_keeps_edges(rng):
    signal = np.repeat(random_signs(rng, 12), 25)
    noisy = signal + rng.normal(0, 0.8, 300)
    neighbours = sum(np.eye(300, k=k) for k in (-2, -1, 1, 2)) / 4
    net = ax.ContinuousHopfield(weights=neighbours, gain=1.5, input_gain=0.3).fit()
    assert (np.sign(noisy) != signal).mean() > 0.08
    assert (np.sign(net.recall(noisy)) != signal).mean() < 0.02
    with pytest.raises(ValueError, match="needs inputs"):
        net.energy(signal)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_as_an_optimiser_it_finds_the_ground_state(scale, rng):
    W, b = symmetric(rng, 12, scale), rng.normal(0, scale, 12)
    every_state = np.array([*itertools.product([-1, 1], repeat=12)])
    best = ax.ContinuousHopfield(weights=W, biases=b, random_state=0).fit().minimize()
    assert best.energy == pytest.approx(reference.energy(W, b, every_state).min())
    assert_allclose(best.energies, reference.energy(W, b, best.states))


def test_without_weights_the_biases_decide():
    b = np.resize([1.0, -1.0], 200)
    net = ax.ContinuousHopfield(weights=np.zeros((200, 200)), biases=b, random_state=0).fit()
    assert_array_equal(net.minimize().state, b)


def test_running_out_of_steps_warns(rng):
    net = ax.ContinuousHopfield(max_sweeps=2).fit(X := random_signs(rng, 3, 60))
    with pytest.warns(ConvergenceWarning, match="max_sweeps"):
        net.recall(damaged(rng, X, 0.2))


@pytest.mark.parametrize("resistance", [[1, 0], [1, 1, 1], [1, np.inf]])
def test_bad_resistances_are_named(resistance):
    with pytest.raises(ValueError, match="resistance"):
        ax.ContinuousHopfield(resistance=resistance).fit([[1, -1]])


@pytest.mark.filterwarnings("ignore::axonal.CapacityWarning")
@pytest.mark.parametrize(("rule", "gain"), [("hebb", 10), ("hebb", 2.5), ("projection", 3)])
def test_unstable_patterns_are_those_whose_signs_recall_changes(rule, gain, rng):
    X = rng.choice([-1.0, 1.0], (24, 200))
    net = ax.ContinuousHopfield(rule, gain=gain).fit(X)
    changed = (np.sign(net.recall(X)) != X).any(axis=1)
    assert changed.any() == (rule == "hebb")
    assert net.unstable_.tolist() == np.flatnonzero(changed).tolist()
