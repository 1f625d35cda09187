"""Every call of the feed-forward networks, at every size."""

import numpy as np
import pytest
from sklearn import neural_network

import axonal as ax
from bench.feedforward.peers import layers


def table(n_rows, n_features, n_classes, dtype):
    """Standardised rows and their classes, or real targets if there are no classes."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features), dtype)
    scores = np.tanh(X @ rng.standard_normal((n_features, n_classes or 1), dtype) / n_features**0.5)
    return X, scores.argmax(axis=1) if n_classes else scores[:, 0]


@pytest.mark.parametrize("name", ["MLPRegressor.predict", "MLPClassifier.predict"])
def test_predict(sweep, name):
    cls, method = name.split(".")

    def rivals(n_rows, n_features, hidden, n_classes, dtype):
        X, y = table(max(n_rows, 300), n_features, n_classes * (cls == "MLPClassifier"), dtype)
        ours = getattr(ax, cls)(hidden_layer_sizes=hidden, max_iter=1, dtype=dtype)
        theirs = getattr(neural_network, cls)(hidden_layer_sizes=hidden, max_iter=1)
        ours.fit(X[:300], y[:300]), theirs.fit(X[:300], y[:300])
        theirs.coefs_ = [w.astype(dtype) for w in ours.coefs_]
        theirs.intercepts_ = [b.astype(dtype) for b in ours.intercepts_]
        weights = [w for pair in zip(theirs.coefs_, theirs.intercepts_, strict=True) for w in pair]
        X = X[:n_rows]

        def plain():
            z = layers(weights, X)[-1]
            return ours.classes_[z.argmax(axis=1)] if cls == "MLPClassifier" else z[:, 0]

        return {
            "Axonal": lambda: getattr(ours, method)(X),
            "NumPy": plain,
            "scikit-learn": lambda: getattr(theirs, method)(X),
        }

    sweep(
        name,
        rivals,
        small=(150, 4, (100,), 3),
        usual=(20_000, 16, (64, 64), 26),
        odd=(3001, 301, (517, 33), 7),
        agree=lambda ours, theirs: np.allclose(ours, theirs, atol=1e-4),
    )
