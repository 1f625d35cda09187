"""Training on real handwriting, beside PyTorch."""

from functools import partial

import numpy as np
import pytest

import axonal as ax
from bench.image import peers
from bench.image.handwriting import SETS, handwriting

# Epochs that were enough on validation data: folds 1 and 2, and the official validation images.
EPOCHS = {"ocr_letters": 6, "cyrillic_mnist": 3}


def trainers(name, epochs):
    """{library: a call that trains and gives a model}, and a model's accuracy in words."""
    X, y, X_test, y_test, classes = handwriting(name)
    model = ax.ConvClassifier(max_iter=epochs, random_state=0)
    graph = model.fit(X[: len(classes)], np.arange(len(classes))).network_

    def pytorch(build, *arguments, n=None):
        return peers.PyTorchClassifier(partial(build, *arguments), X).fit(X[:n], y[:n], epochs)

    calls = {
        "Axonal": lambda n=None: model.fit(X[:n], y[:n]),
        "PyTorch": partial(pytorch, peers.same_network, graph),
        "PyTorch, usual network": partial(pytorch, peers.usual_network, X.shape[1:], len(classes)),
    }
    return calls, lambda fitted: f"{np.mean(fitted.predict(X_test) == y_test):.2%}"


@pytest.mark.parametrize("library", ["Axonal", "PyTorch"])
@pytest.mark.parametrize("name", SETS)
def test_epoch(race, name, library):
    calls, accuracy = trainers(name, 1)
    calls[library](n=256)  # PyTorch's first steps choose kernels
    workload = f"ConvClassifier epoch, {SETS[name]} letters"
    race(workload, library, calls[library], accuracy, rounds=1, warm_up=False)


@pytest.mark.parametrize("library", ["Axonal", "PyTorch", "PyTorch, usual network"])
@pytest.mark.parametrize("name", SETS)
def test_accuracy(figure, name, library):
    calls, accuracy = trainers(name, EPOCHS[name])
    figure(f"{SETS[name]}, {EPOCHS[name]} epochs, {library}", accuracy(calls[library]()))
