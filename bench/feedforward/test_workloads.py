"""Sparse rows and Levenberg-Marquardt beside scikit-learn; other architectures beside an MLP."""

from functools import cache

import numpy as np
import pytest
from scipy import sparse
from sklearn import neural_network
from sklearn.preprocessing import scale

import axonal as ax
from axonal import nn
from bench.feedforward.peers import on_one_blas_thread
from bench.sweep import timings
from tests import datasets

LIBRARIES = {"Axonal": ax, "scikit-learn": neural_network}
each_library = pytest.mark.parametrize("library", LIBRARIES)


def housing(n_rows=None):
    X, _, y, _ = datasets.housing()
    return scale(X[:n_rows]), scale(y[:n_rows])


@each_library
def test_sparse_rows(race, library):
    X, _, y, _ = datasets.split("letter_recognition")
    columns = (256 * np.arange(48).reshape(16, 3) + 16 * X[:, :, None] + X[:, None, :3]).ravel()
    cells = np.ones(len(columns), np.float32), (np.arange(len(columns)) // 48, columns)
    X = sparse.csr_array(cells)  # indicators of pairs of values
    model = LIBRARIES[library].MLPClassifier(max_iter=2, random_state=0)
    workload = f"MLP epoch, sparse, 16,000 x {X.shape[1]:,}"
    race(workload, library, lambda: model.fit(X, y), lambda m: f"loss {m.loss_:.3f}", per=2)


TANH = {"hidden_layer_sizes": (30,), "activation": "tanh", "max_iter": 500, "random_state": 0}


@cache
def lbfgs_error(n_rows):
    return neural_network.MLPRegressor(solver="lbfgs", **TANH).fit(*housing(n_rows)).loss_


@each_library
@pytest.mark.parametrize("n_rows", [500, 16_346])
def test_lm_reaches_the_error_of_lbfgs(race, n_rows, library):
    (X, y), goal = housing(n_rows), lbfgs_error(n_rows)
    model = neural_network.MLPRegressor(solver="lbfgs", **TANH)
    if library == "Axonal":
        model = ax.MLPRegressor(solver="lm", callbacks=[lambda m: m.loss_ <= goal], **TANH)
    race(
        f"MLP, LM to the error of 500 L-BFGS iterations, {n_rows:,} rows",
        library,
        lambda: on_one_blas_thread(model.fit, X, y),
        lambda model: f"loss {model.loss_:.4f} in {model.n_iter_} iterations",
        rounds=1 if n_rows > 500 else 5,
        warm_up=False,
    )


def by_hand(n_features, n_outputs):
    x = nn.inputs(n_features)
    return nn.Graph(nn.dense(nn.concatenate(*(nn.dense(x, 48, "tanh") for _ in "ab")), n_outputs))


EDGES = [(i, j) for j in range(8, 104) for i in range(8)] + [(j, 104) for j in range(8, 104)]
EQUAL_SIZE = {
    "Ward net": ax.WardRegressor(),
    "Ward net with a direct link": ax.WardRegressor(direct_link=True),
    "Graph with two branches": ax.NetworkRegressor(by_hand),
    "NeuronGraph": ax.NeuronGraph(EDGES, solver="adam"),
}


@pytest.mark.parametrize("name", EQUAL_SIZE)
def test_other_architectures(figure, name):
    X, y = housing()

    def seconds(model):
        return min(timings(lambda: model.set_params(max_iter=20, tol=0).fit(X, y), 0.3))

    mlp = ax.MLPRegressor(hidden_layer_sizes=96, activation="tanh")
    figure(f"{name}, time over a tanh MLP's", f"{seconds(EQUAL_SIZE[name]) / seconds(mlp):.2f}")
