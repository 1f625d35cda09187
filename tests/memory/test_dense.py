import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from sklearn.datasets import load_breast_cancer, load_digits

import axonal as ax


def scores(similarity, S, X):
    return S @ X.T if similarity == "dot" else -cdist(S, X, "sqeuclidean") / 2


@pytest.mark.parametrize("similarity", ["euclidean", "dot"])
@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (70, 33), (1100, 9)])
@pytest.mark.parametrize("beta", [0.3, 8])
def test_a_step_is_softmax_attention(similarity, shape, beta, target, dtype, rng):
    X, S = rng.normal(size=shape), rng.normal(size=(9, shape[1]))
    memory = ax.DenseMemory(beta, similarity=similarity, max_sweeps=1, dtype=dtype).fit(X)
    expected = softmax(beta * scores(similarity, S, X), axis=1) @ X
    assert_allclose(memory.trace(S).states, expected, atol=2000 * np.finfo(dtype).eps)


@pytest.mark.parametrize("similarity", ["euclidean", "dot"])
def test_the_energy_is_the_published_one_and_never_rises(similarity, rng):
    X, S = rng.normal(size=(40, 6)), rng.normal(size=(20, 6))
    memory = ax.DenseMemory(1.5, similarity=similarity).fit(X)
    expected = -logsumexp(1.5 * scores(similarity, S, X), axis=1) / 1.5
    assert_allclose(memory.energy(S), expected + (similarity == "dot") * (S**2).sum(axis=1) / 2)
    path = memory.trace(S).energy_path
    assert_allclose(path[:, 0], memory.energy(S))
    assert (np.diff(path) <= 1e-12).all()


def test_a_result_does_not_depend_on_how_sharp_its_neighbours_are(target, rng):
    X = np.vstack([rng.normal(0, 0.2, (300, 8)), 9 + rng.normal(0, 0.2, (5, 8))])
    memory = ax.DenseMemory(2.0).fit(X)
    assert_array_equal(memory.recall(X[-2:]), memory.recall(X)[-2:])


@pytest.mark.parametrize("kind", ["u1", "f4", "f8"])
def test_more_images_than_pixels_are_recalled_exactly(kind, rng):
    images = load_digits().images.astype(kind)
    probes = (images + rng.normal(0, 0.7, images.shape))[:300]
    trace = ax.DenseMemory().fit(images).trace(probes)
    assert_array_equal(trace.states, images[:300])
    assert_array_equal(trace.nearest, range(300))
    assert (trace.kind == "stored").all()


@pytest.mark.parametrize("beta", [np.inf, 1e25])
@pytest.mark.parametrize(
    "change",
    [lambda X: X, lambda X: X + 1e6, lambda X: X * 1e-9, lambda X: np.vstack([X, X[0] * 1e5])],
)
def test_raw_columns_of_mixed_scale_are_stored(change, beta, dtype):
    X = change(load_breast_cancer().data).astype(dtype)
    assert_array_equal(ax.DenseMemory(beta).fit(X).recall(X), X)


@pytest.mark.parametrize("kind", ["normal", "ties"])
def test_many_probes_get_the_patterns_that_few_do(kind, target, dtype, rng):
    """Many are screened in low precision first."""
    X, S = (rng.normal(size=(n, 40)).astype(dtype) for n in (300, 400))
    if kind == "ties":
        X, S = np.sign(X), np.sign(S) * (rng.random((400, 1)) < 0.9).astype(dtype)
    memory = ax.DenseMemory().fit(X)
    assert_array_equal(memory.recall(S), X[scores("euclidean", S, X).argmax(axis=1)])
    assert_array_equal(memory.recall(S[:50]), memory.recall(S)[:50])


def test_a_tie_goes_to_the_first_pattern():
    assert_array_equal(ax.DenseMemory().fit([[0, 2], [2, 0]]).recall([1, 1]), [0, 2])


def test_a_low_beta_blends_into_a_spurious_mean(rng):
    X = rng.normal(size=(10, 4))
    trace = ax.DenseMemory(1e-6).fit(X).trace(X[0])
    assert_allclose(trace.states, X.mean(axis=0), atol=1e-5)
    assert list(trace.kind) == ["spurious"]


def test_adding_equals_a_fresh_fit_and_the_input_is_copied(rng):
    X = rng.normal(size=(9, 2, 3))
    first = X[:4].copy()
    memory = ax.DenseMemory(1.0).partial_fit(first)
    first[:] = 0
    memory.partial_fit(X[4]).partial_fit(X[5:])
    assert_array_equal(memory.patterns_, X)
    assert_array_equal(memory.recall(X), ax.DenseMemory(1.0).fit(X).recall(X))


def test_values_beyond_the_precision_are_refused(rng):
    X = rng.normal(size=(5, 4)).astype(np.float32)
    for scale in (1e30, 1e-30):
        with pytest.raises(ValueError, match="too large or too small"):
            ax.DenseMemory().fit(X * np.float32(scale))
    with pytest.raises(ValueError, match="too large"):
        ax.DenseMemory().fit(X * 100).recall(np.full(4, 3e38))


@pytest.mark.parametrize("beta", [0.05, np.inf])
@pytest.mark.parametrize("method", ["energy", "trace"])
def test_an_energy_that_overflows_is_refused(beta, method):
    memory = ax.DenseMemory(beta).fit(np.eye(3))
    with pytest.raises(ValueError, match="energy overflows"):
        getattr(memory, method)(np.full((1, 3), 1e170))
