import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_circles

import axonal as ax
from tests.threshold.reference import SQUARE, XOR


@pytest.mark.parametrize("seed", range(10))
def test_solves_xor(seed):
    model = ax.RosenblattPerceptron(random_state=seed).fit(SQUARE, XOR)
    assert model.converged_
    assert_array_equal(model.predict(SQUARE), XOR)
    assert ax.theory.separability(model.associations(SQUARE), XOR).separable


def test_solves_parity():
    X = np.array(list(itertools.product((0, 1), repeat=4)))
    y = X.sum(axis=1) % 2
    assert ax.RosenblattPerceptron(random_state=0).fit(X, y).score(X, y) == 1


def test_rings_in_raw_units():
    X, y = make_circles(600, noise=0.08, factor=0.5, random_state=0)
    X = X * [1e4, 1e-3] + [1e9, 0]
    model = ax.RosenblattPerceptron(random_state=0).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.97


@pytest.mark.parametrize("n_units", [1, 31, 32, 100])
def test_it_is_a_perceptron_on_threshold_units(target, dtype, rng, n_units):
    X, y = rng.integers(0, 2, (75, 21)), np.arange(75) % 5
    options = {"scale": False, "shuffle": False, "tol": None, "max_iter": 4, "dtype": dtype}
    options["variant"] = "plain"
    model = ax.RosenblattPerceptron(n_units, threshold=1, random_state=0, **options).fit(X, y)
    activity = np.where((X[:, model.sensors_] * model.signs_).sum(axis=2) >= 1, 1, -1)
    assert_array_equal(model.associations(X), activity)
    plain = ax.Perceptron(**options).fit(activity, y)
    assert_array_equal(model.coef_, plain.coef_)
    assert_array_equal(model.decision_function(X), plain.decision_function(activity))


def test_a_layer_too_large_is_refused():
    with pytest.raises(MemoryError, match="n_associations"):
        ax.RosenblattPerceptron(10**12).fit(SQUARE, XOR)


def test_a_lone_row_excites_the_units_that_it_does_among_others(target, dtype, rng):
    X = rng.normal(size=(20, 9))
    model = ax.RosenblattPerceptron(70, dtype=dtype, random_state=0).fit(X, np.arange(20) % 2)
    assert (model.associations(X[3:5]) == model.associations(X)[3:5]).all()
