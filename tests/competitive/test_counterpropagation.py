"""Grossberg's stars, and the networks built from them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, load_wine
from sklearn.model_selection import StratifiedKFold, cross_val_score

import axonal as ax
from tests.competitive import reference
from tests.datasets import german_credit
from tests.distance.reference import with_gaps


@pytest.mark.parametrize("n", [150, 1500])
def test_the_star_rules(n, target, rng):
    patterns, gates = rng.normal(size=(n, 5)), rng.random((n, 3)) * (rng.random((n, 3)) < 0.3)
    means = gates.T @ patterns / gates.sum(axis=0)[:, None]
    for rate, expected in [(0.01, reference.star(gates, patterns, 0.01)), (None, means)]:
        instar = ax.Instar(rate).fit(patterns, gates)
        assert_allclose(instar.weights_, expected)
        assert_allclose(instar.transform(patterns), patterns @ expected.T)
        for X in (gates, sparse.csr_array(gates)):
            outstar = ax.Outstar(rate).partial_fit(X[:70], patterns[:70])
            assert_allclose(outstar.partial_fit(X[70:], patterns[70:]).weights_, expected)
            assert_allclose(outstar.predict(X), gates @ expected)


def test_a_weight_multiplies_a_row_s_activities(rng):
    patterns, gates, weights = rng.normal(size=(600, 5)), rng.random((600, 3)), rng.random(600)
    expected = reference.star(
        np.tile(gates * weights[:, None], (2, 1)), np.tile(patterns, (2, 1)), 0.004
    )
    for X in (gates, sparse.csr_array(gates)):
        assert_allclose(ax.Outstar(0.004, max_iter=2).fit(X, patterns, weights).weights_, expected)


def test_a_response_that_overflows_raises():
    star = ax.Instar().fit([[1e30, 1e30]])
    with pytest.raises(ValueError, match="too large for float32"):
        star.transform(np.float32([[1e30, 1]]))


def test_an_instar_converges_to_its_pattern():
    assert_allclose(ax.Instar(0.5, max_iter=3).fit([[8, -16]]).weights_, [[7, -14]])


def test_stars_refuse_what_would_diverge(rng):
    X = rng.random((20, 2))
    with pytest.raises(ax.DivergenceError, match="learning_rate"):
        ax.Instar(3).fit(X)
    with pytest.raises(ValueError, match="Negative"):
        ax.Instar().fit(X, -X)
    with pytest.raises(ValueError, match="number of columns"):
        ax.Outstar().fit(X, X).partial_fit(X, X[:, 0])


def test_a_forward_network_is_a_table_of_cell_means(rng):
    X, y = rng.random((300, 2)), rng.random((300, 2))
    options = {"variant": "forward", "n_blend": 1, "scale": False, "random_state": 0}
    net = ax.CounterpropagationRegressor(9, **options).fit(X, y)
    winners = cdist(X, net.weights_).argmin(axis=1)
    assert_allclose(net.predict(X), pd.DataFrame(y).groupby(winners).transform("mean"))
    with pytest.raises(ValueError, match="variant='full'"):
        net.inverse_predict(y)


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_a_full_network_maps_both_ways_in_raw_units(algorithm, rng):
    x, grid = rng.uniform(1, 3, (2000, 1)), np.linspace(1.1, 2.9, 500)[:, None]
    net = ax.CounterpropagationRegressor(algorithm=algorithm, random_state=0)
    net.fit(x + 1e9, 1e6 * x[:, 0] ** 2)
    assert_allclose(net.predict(grid + 1e9), 1e6 * grid[:, 0] ** 2, rtol=0.03)
    assert_allclose(net.inverse_predict(1e6 * grid[:, 0] ** 2) - 1e9, grid, atol=0.02)


def test_blending_is_continuous_and_more_accurate(rng):
    x, grid = rng.random((1000, 1)), np.linspace(0.1, 0.9, 4000)[:, None]
    stepped, blended = (
        ax.CounterpropagationRegressor(20, n_blend=n, random_state=0).fit(x, x).predict(grid)
        for n in (1, 3)
    )
    assert abs(np.diff(blended, axis=0)).max() < 0.1 * abs(np.diff(stepped, axis=0)).max()
    assert abs(blended - grid).mean() < abs(stepped - grid).mean()


def test_probabilities_and_typical_rows(rng):
    X, y = load_iris(return_X_y=True)
    names = np.array(["setosa", "versicolor", "virginica"])
    net = ax.CounterpropagationClassifier(random_state=0).fit(with_gaps(X, rng, 0.05), names[y])
    assert_allclose(net.predict_proba(X).sum(axis=1), 1)
    assert_array_equal(net.predict(X), names[net.predict_proba(X).argmax(axis=1)])
    assert_allclose(net.inverse_predict(names), X.reshape(3, 50, 4).mean(axis=1), atol=0.1)
    assert cross_val_score(net, *load_wine(return_X_y=True)).mean() > 0.93


def test_balanced_classes_raise_the_rare_recall(rng):
    y = np.arange(4000) % 20 == 0
    X = rng.normal(size=(4000, 2)) + y[:, None]
    plain, balanced = (
        ax.CounterpropagationClassifier(class_weight=weight, random_state=0)
        .fit(X[:2000], y[:2000])
        .predict(X[2000:][y[2000:]])
        for weight in (None, "balanced")
    )
    assert balanced.mean() > plain.mean() + 0.2


def test_german_credit():
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    net = ax.CounterpropagationClassifier(random_state=0)
    assert cross_val_score(net, *german_credit(), cv=folds, scoring="roc_auc").mean() >= 0.70
