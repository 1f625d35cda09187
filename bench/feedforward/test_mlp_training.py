"""An epoch of Adam. Axonal and scikit-learn are timed through ``fit``, with all that it does."""

from functools import partial

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier

import axonal as ax
from bench.feedforward import peers
from tests import datasets


def through_fit(cls, X, y, sizes, batch, epochs):
    model = cls(sizes[1:-1], batch_size=batch, max_iter=epochs, random_state=0)
    return lambda: model.fit(X, y).predict


LIBRARIES = {
    "Axonal": partial(through_fit, ax.MLPClassifier),
    "NumPy": peers.numpy_adam,
    "scikit-learn": partial(through_fit, MLPClassifier),
    "JAX": peers.jax_adam,
    "PyTorch": peers.torch_adam,
}
WORKLOADS = [  # data, layers, batch, rows, epochs a call
    ("letter_recognition", (16, 64, 64, 26), 32, 16_000, 3),
    ("ocr_letters", (128, 128, 26), 64, 20_000, 3),
    ("mnist", (784, 256, 10), 128, 20_480, 2),
    ("mnist", (784, 1024, 1024, 10), 256, 10_240, 1),
    ("ocr_letters", (128, 300, 77, 26), 200, 15_000, 2),
    ("fashion_mnist", (784, 100, 10), 50, 10_000, 2),
]
NAMES = {
    "letter_recognition": "UCI letters",
    "ocr_letters": "OCR letters",
    "mnist": "MNIST",
    "fashion_mnist": "Fashion-MNIST",
}


def prepared(name, n_rows):
    """Scaled by hand, which the peers need, with 4,000 rows to test on."""
    if name == "ocr_letters":
        X, y = datasets.arrays(name)["X"].reshape(-1, 128), datasets.arrays(name)["y"]
        X, X_test, y, y_test = X[:-4000], X[-4000:], y[:-4000], y[-4000:]
    else:
        X, X_test, y, y_test = datasets.split(name)
    X, X_test = X[:n_rows].astype(np.float32), X_test[:4000].astype(np.float32)
    mean, spread = X.mean(axis=0), X.std(axis=0) if name == "letter_recognition" else 255
    return (X - mean) / spread, (X_test - mean) / spread, y[:n_rows], y_test[:4000]


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda w: "-".join(map(str, w[1])))
def test_epoch(race, workload, library):
    name, sizes, batch, n_rows, epochs = workload
    X, X_test, y, y_test = prepared(name, n_rows)
    race(
        f"MLP epoch, {'-'.join(map(str, sizes))}, batch {batch}, {n_rows:,} rows of {NAMES[name]}",
        library,
        LIBRARIES[library](X, y, sizes, batch, epochs),
        lambda predict: f"{np.mean(predict(X_test) == y_test):.1%}",
        per=epochs,
        flops=2 * n_rows * (3 * np.dot(sizes[:-1], sizes[1:]) - sizes[0] * sizes[1]).item(),
    )
