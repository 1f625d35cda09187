"""Every family on an array of more than 2^31 elements. ``make stress`` runs these.

The array is zero but for its last rows, which lie beyond element 2^31. It takes no memory, as its
zeros are never written. An index that overflowed would read other rows, or crash.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import axonal as ax
from tests.stress.limits import memory_cap

pytestmark = [pytest.mark.huge, pytest.mark.filterwarnings("ignore")]

WIDTH, N_TELLING = 1024, 64
PATTERNS = np.random.default_rng(0).integers(0, 2, (2, WIDTH), np.uint8)
LABELS = 1 + np.arange(N_TELLING) % 2
TELLING = PATTERNS[LABELS - 1]
SMALL = np.vstack([0 * TELLING, TELLING]), np.r_[0 * LABELS, LABELS]
GAN = {"width": 4, "max_iter": 1, "steps_per_epoch": 2, "random_state": 0}


@pytest.fixture(scope="module")
def huge():
    X = np.zeros((2**31 // WIDTH + N_TELLING, WIDTH), np.uint8)
    y = np.zeros(len(X), int)
    X[-N_TELLING:], y[-N_TELLING:] = TELLING, LABELS
    with memory_cap(6 * 10**9):  # less than a float32 copy
        yield X, y


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (ax.Perceptron(), "decision_function"),
        (ax.TracedNetwork(), "predict"),
        (ax.MLPClassifier(4, random_state=0), "predict_proba"),
        (ax.RBFClassifier(3, random_state=0), "predict_proba"),
        (ax.SOM((2, 2)), "transform"),
        (ax.Hopfield(rule="hebb"), "recall"),
        (ax.gan.GAN(**GAN), "score_samples"),
        (ax.image.BlockScan(16), "transform"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_results(huge, model, method):
    use = getattr(model.fit(*SMALL), method)
    results, expected = use(huge[0]), use(huge[0][-N_TELLING - 1 :])
    assert not np.array_equal(expected[0], expected[1])
    assert_array_equal(results[-N_TELLING - 1 :], expected)
    assert_array_equal(results[0], expected[0])


@pytest.mark.parametrize(
    "model",
    [
        ax.Perceptron(max_iter=2, class_weight="balanced", random_state=0),
        ax.MLPClassifier((), max_iter=1, class_weight="balanced", random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_classifier_learns_the_last_rows(huge, model):
    assert_array_equal(model.fit(*huge).predict(SMALL[0]), SMALL[1])


def test_a_map_learns_the_last_rows(huge):
    centres = np.vstack([np.zeros(WIDTH), PATTERNS])
    layer = ax.KohonenLayer(3, algorithm="batch", init=centres + 0.1, max_iter=1).fit(huge[0])
    assert_allclose(layer.weights_, centres, atol=1e-6)


def test_what_needs_a_float64_copy_is_refused(huge):
    with pytest.raises(MemoryError, match=r"needs 17\.2 GB"):
        ax.RBFClassifier(3, max_iter=2, class_weight="balanced", random_state=0).fit(*huge)
    model = ax.Elman(2, max_iter=1, solver="adam", random_state=0).fit(*SMALL)
    with pytest.raises(MemoryError, match=r"needs 17\.2 GB"):
        model.simulate(huge[0])
