import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import axonal as ax


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.random((60, 2)), columns=["price in $ or $_", "size"])


def test_a_pipeline_is_told_which_step_to_pass(X):
    with pytest.raises(TypeError, match=r"pipeline\[-1\]"):
        ax.plot.u_matrix(make_pipeline(ax.SOM(3)).fit(X))


@pytest.mark.parametrize(
    ("shape", "topology", "toroidal"),
    [((11, 7), "hexagonal", False), ((4, 7), "hexagonal", True), (5, "rectangular", False)],
)
def test_cells_tile_the_plane_and_show_the_values(shape, topology, toroidal, X):
    som = ax.SOM(shape, topology=topology, toroidal=toroidal).fit(X)
    given = plt.subplots(1, 5)[1]
    assert ax.plot.u_matrix(som, ax=given[0]) is given[0]
    cells = given[0].collections[0]
    assert_array_equal(cells.get_array(), som.u_matrix().ravel())

    corners = np.array([path.vertices[:-1] for path in cells.get_paths()])
    assert corners.shape[1] == (6 if topology == "hexagonal" else 4)
    assert_allclose(corners.mean(axis=1), som.coordinates(), atol=1e-12)
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)
    assert_allclose(sides, 3**-0.5 if topology == "hexagonal" else 1)
    shared = np.linalg.norm(corners[0][:, None] - corners[1], axis=2) < 1e-9
    assert shared.sum() == 2

    counts = ax.plot.hits(som, X, ax=given[1])
    assert sum(int(text.get_text()) for text in counts.texts) == len(X)
    labels = ax.plot.label_map(som, X, X["size"].round().astype(int), ax=given[2])
    assert len(labels.texts) == np.count_nonzero(som.hits(X))
    planes = ax.plot.component_planes(som, ax=given[3:])
    assert_array_equal(planes[1].collections[0].get_array(), som.weights_[:, 1])


def test_users_text_stays_text(X):
    som, names = ax.SOM((3, 3)).fit(X), ["$a_$b", "_hidden"]
    labels = ax.plot.label_map(som, X, np.where(X["size"] > 0.5, *names))
    assert [text.get_text() for text in labels.get_legend().get_texts()] == names
    short = ax.plot.label_map(som, X, ["$^$"] * len(X))
    (plane,) = ax.plot.component_planes(som, [X.columns[0]])
    assert plane.get_title() == X.columns[0]
    for axes in (labels, short, plane):
        axes.figure.canvas.draw()  # would raise if it were parsed as mathematics


def test_bad_arguments(X):
    som = ax.SOM((3, 3)).fit(X)
    with pytest.raises(NotFittedError):
        ax.plot.component_planes(ax.SOM())
    with pytest.raises(ValueError, match="9 units"):
        ax.plot.unit_map(som, np.ones(8))
    with pytest.raises(ValueError, match="not columns"):
        ax.plot.component_planes(som, ["weight"])
