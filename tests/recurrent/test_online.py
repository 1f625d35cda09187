"""Real-time recurrent learning through ``partial_fit``."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import axonal as ax
from tests.recurrent.reference import coupled_plant, plant, rmse


def test_it_is_the_rule_of_williams_and_zipser(target):
    """p[k, i, j] = dy[k] / dw[i, j], with w[i, j] the weight of neuron i on signal j."""
    u, y = plant(120)
    options = {"horizon": None, "scale": False, "dtype": "float64", "random_state": 0}
    model = ax.RTRN(3, solver="sgd", learning_rate_init=0.01, **options)

    def weights():
        return np.vstack([np.hstack(model.coefs_), np.hstack(model.intercepts_)]).T

    model.partial_fit(u[:1], [np.nan])
    w, state, p = weights(), np.zeros(4), np.zeros((4, 4, 6))
    model.partial_fit(u, y, new_recording=True)
    for t in range(len(u)):
        z = np.r_[state, u[t], 1]
        state = np.r_[np.tanh(w[:3] @ z), w[3] @ z]
        p = np.einsum("kl,lij->kij", w[:, :4], p) + np.eye(4)[:, :, None] * z
        p[:3] *= (1 - state[:3] ** 2)[:, None, None]
        assert model.online_predictions_[t] == pytest.approx(state[3], abs=1e-10)
        if t == 0:  # the washout fills the delay line
            state[3], p[3] = y[0], 0
        else:
            w = w - 0.01 * (state[3] - y[t]) * p[3]
    assert_allclose(weights(), w, atol=1e-10)


@pytest.mark.parametrize("horizon", [1, 7, None])
def test_chunks_of_any_length_give_the_same_bits(network, horizon, dtype):
    u, y = coupled_plant(300)
    y[[70, 71, 150], 0] = y[71, 1] = np.nan
    whole = network(horizon=horizon, dtype=dtype).partial_fit(u[:50], y[:50])
    chunked = copy.deepcopy(whole)
    whole.partial_fit(u[50:], y[50:])
    for rows in np.split(np.arange(50, 300), [1, 2, 21, 22, 150]):
        chunked = pickle.loads(pickle.dumps(chunked.partial_fit(u[rows], y[rows])))
    assert_array_equal(chunked.predict(u), whole.predict(u))
    assert_array_equal(chunked.online_predictions_, whole.online_predictions_[150:])


def test_a_large_context_gives_the_same_in_chunks_and_sample_by_sample():
    """Single samples leave no arithmetic to put off."""
    u, y = coupled_plant(90)
    whole = ax.RTRN(20, horizon=7, dtype="float64", random_state=0).partial_fit(u[:20], y[:20])
    single = copy.deepcopy(whole)
    for t in range(20, 90):
        single.partial_fit(u[t : t + 1], y[t : t + 1])
    assert_allclose(single.predict(u), whole.partial_fit(u[20:], y[20:]).predict(u), atol=1e-10)


def test_it_learns_from_scratch(network):
    u, y = plant(15_000)
    model = network(8).partial_fit(u, y)
    assert rmse(model.online_predictions_[-2000:], y[-2000:]) < 0.15 * y.std()


def test_it_tracks_a_drift(network):
    u, y = plant(8000)
    y = y * np.interp(np.arange(8000), [1000, 6000], [1, 1.8])
    model = network().fit(u[:1000], y[:1000])
    before = rmse(model.predict(u)[-1000:], y[-1000:])
    model.partial_fit(u[1000:], y[1000:])
    assert rmse(model.predict(u)[-1000:], y[-1000:]) < before / 2


def test_it_goes_on_after_a_fit_that_stopped_early():
    u, y = plant(200, noise=0.3)
    model = ax.NARX(early_stopping=True, n_iter_no_change=1, random_state=0).fit(u, y)
    before = model.predict(u)
    assert model.n_iter_ < model.max_iter
    assert rmse(model.partial_fit(u, y + 1).predict(u), before) > 0.05


def test_step_uses_what_has_been_learned():
    u, y = plant(300)
    model = ax.NARX(3, random_state=0).partial_fit(u[:100], y[:100]).reset(u[:100], y[:100])
    model.partial_fit(u[100:], y[100:])
    assert model.step(u[100]) == pytest.approx(model.simulate(u, y[:100])[100])


@pytest.mark.parametrize(("solver", "used"), [("auto", "adam"), ("lm", "adam"), ("sgd", "sgd")])
def test_it_reports_its_solver_and_that_it_has_no_weight_decay(solver, used):
    model = ax.NARX(solver=solver, max_iter=1)
    for _ in ("from scratch", "after a fit"):
        assert (model.partial_fit(*plant(50)).solver_, model.alpha_) == (used, 0)
        assert model.fit(*plant(50)).alpha_ > 0


def test_refusals():
    u, y = plant(50)
    with pytest.raises(ValueError, match="one recording at a time"):
        ax.RTRN().partial_fit([u, u], [y, y])
    with pytest.raises(MemoryError, match="Use fit"):
        ax.RTRN(3000).partial_fit(u, y)


@pytest.mark.parametrize("unit", [1e-4, 1e4])
@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_stream_may_start_from_rest_in_small_chunks(unit, noise, rng):
    u = np.append(np.zeros(20), np.repeat(rng.uniform(-2, 2, 200), 5))
    y = lfilter([0, 0.3], [1, -0.7], np.tanh(u)) + noise * rng.standard_normal(len(u))
    u, y, model = unit * (u + 50), unit * y, ax.NARX(random_state=0)
    chunks = np.arange(len(u)).reshape(-1, 3)
    predicted = np.concatenate([model.partial_fit(u[i], y[i]).online_predictions_ for i in chunks])
    assert np.std((predicted - y)[-300:]) < 0.15 * y.std()


def test_a_saved_stream_goes_on_following_its_ranges(tmp_path):
    model = ax.NARX(random_state=0)
    with pytest.raises(ValueError, match="needs a measured value"):
        model.partial_fit([0.0], [np.nan])
    model.partial_fit([0.0], [1.0]).partial_fit([0.0], [np.nan])
    ax.save(model, tmp_path / "stream")
    u, y = np.arange(9.0), np.arange(9.0) ** 2
    copy = ax.load(tmp_path / "stream").partial_fit(u, y)
    assert_allclose(copy.online_predictions_, model.partial_fit(u, y).online_predictions_)
