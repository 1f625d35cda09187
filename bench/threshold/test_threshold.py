"""Threshold neurons beside scikit-learn and NumPy. Times include our own scaling."""

from functools import cache, partial

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

import axonal as ax
from bench.threshold.peers import BatchRule
from tests.datasets import housing, split

EPOCHS = 5


def standardised(X_train, X_test, *labels):
    """scikit-learn needs this done beforehand, and is not charged for it."""
    mean, deviation = X_train.mean(axis=0), X_train.std(axis=0)
    return *(((X - mean) / deviation).astype(np.float32) for X in (X_train, X_test)), *labels


@cache
def data(name):
    if name.startswith("MNIST"):
        X_train, X_test, y_train, y_test = split("mnist")
        form = sparse.csr_array if "sparse" in name else np.asarray
        images = [form(X / np.float32(255)) for X in (X_train, X_test)]
        return *images, y_train, y_test
    if name == "letters":
        return standardised(*split("letter_recognition"))
    if name == "housing":
        return standardised(*housing())
    rng = np.random.default_rng(0)
    X = sparse.csr_matrix(sparse.random_array((40_000, 2**18), density=3e-4, rng=rng))
    return train_test_split(X, (X @ rng.normal(size=2**18) > 0).astype(int), random_state=0)


LIBRARIES = pytest.mark.parametrize("library", ["Axonal", "scikit-learn", "NumPy"])


@LIBRARIES
@pytest.mark.parametrize("name", ["MNIST", "MNIST sparse", "letters", "sparse 30,000 x 262,144"])
def test_perceptron(race, library, name):
    X, X_test, y, y_test = data(name)
    options = {"max_iter": EPOCHS, "tol": None, "random_state": 0}
    fit = {
        "Axonal": lambda: ax.Perceptron(**options).fit(X, y),
        "scikit-learn": lambda: linear_model.Perceptron(n_jobs=-1, **options).fit(X, y),
        "NumPy": lambda: BatchRule(X, int(y.max()) + 1).fit(X, y, EPOCHS),
    }[library]
    race(f"Perceptron, 5 epochs, {name}", library, fit, lambda m: f"{m.score(X_test, y_test):.1%}")


@LIBRARIES
@pytest.mark.parametrize("name", ["MNIST", "housing"])
def test_adaline(race, library, name):
    X, X_test, y, y_test = data(name)
    options = {"max_iter": EPOCHS, "tol": None, "random_state": 0}
    fit = {
        "Axonal": lambda: ax.Adaline(**options).fit(X, y),
        "scikit-learn": lambda: linear_model.SGDRegressor(penalty=None, **options).fit(X, y),
        "NumPy": lambda: BatchRule(X).fit(X, y, EPOCHS),
    }[library]
    race(f"Adaline, 5 epochs, {name}", library, fit, lambda m: f"R2 {m.score(X_test, y_test):.3f}")


@pytest.mark.parametrize("library", ["Axonal", "scikit-learn"])
def test_traced_recall(race, library):
    X, X_test, y, y_test = split("mnist")
    X, X_test = ((images[:10_000] > 127).astype(np.float32) for images in (X, X_test))
    model = (
        ax.TracedNetwork() if library == "Axonal" else KNeighborsClassifier(1, algorithm="brute")
    )
    race(
        "TracedNetwork, 10,000 MNIST patterns and probes",
        library,
        lambda: model.fit(X, y[:10_000]).score(X_test, y_test),
        "{:.1%}".format,
    )


def test_rosenblatt(figure):
    X, X_test, y, y_test = split("mnist")
    model = ax.RosenblattPerceptron(4000, max_iter=EPOCHS, tol=None, random_state=0).fit(X, y)
    figure("RosenblattPerceptron, 4,000 units, MNIST", f"{model.score(X_test, y_test):.1%}")


def test_counting(race):
    count = partial(ax.theory.count_threshold_functions, 6)
    race("Count the threshold functions of 6 inputs", "Axonal", count, "{:,}".format)
