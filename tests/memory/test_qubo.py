import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

import axonal as ax
from tests.contract.interrupt import ctrl_c_after


def costs(Q, states):
    return ((states @ Q) * states).sum(axis=1)


@pytest.mark.parametrize("n", [1, 2, 13])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_small_problems_are_solved_exactly(n, scale, target, rng):
    Q = rng.normal(0, scale, (n, n))
    best = ax.solve_qubo(Q, n_sweeps=100, random_state=0)
    every_state = np.array([*itertools.product([0, 1], repeat=n)])
    assert_array_equal(best.state, every_state[costs(Q, every_state).argmin()])
    assert best.energy == pytest.approx(costs(Q, every_state).min(), rel=1e-12, abs=0)


@given(seed=st.integers(0, 2**32), n=st.integers(1, 200), density=st.sampled_from([0, 0.02, 0.5]))
def test_no_single_flip_improves_a_result(seed, n, density):
    rng = np.random.default_rng(seed)
    Q = rng.normal(size=(n, n)) * (rng.random((n, n)) < density)
    found = ax.solve_qubo(Q, n_restarts=3, n_sweeps=5, random_state=seed)
    assert_allclose(found.energies, costs(Q, found.states), atol=1e-9)
    assert found.energy == found.energies.min()
    assert costs(Q, found.state ^ np.eye(n, dtype=int)).min() > found.energy - 1e-9


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix, sparse.lil_array, list])
@pytest.mark.parametrize("density", [0.01, 0.5])
def test_any_form_of_matrix_gives_the_same_result(form, density, rng):
    Q = rng.integers(-5, 6, (150, 150)) * (rng.random((150, 150)) < density)
    expected = ax.solve_qubo(Q, n_sweeps=20, random_state=0)
    assert_array_equal(ax.solve_qubo(form(Q), n_sweeps=20, random_state=0).states, expected.states)


def test_repeated_entries_add_up_and_are_left_as_they_are():
    Q = sparse.csr_array(([1.0, -3.0, 1.0], [0, 0, 1], [0, 2, 3]))
    assert ax.solve_qubo(Q, n_sweeps=5).energy == -2
    assert_array_equal(Q.data, [1, -3, 1])


def test_annealing_cuts_every_edge_of_a_large_bipartite_graph(rng):
    ends = rng.permutation(1000)[[rng.integers(500, size=4000), rng.integers(500, 1000, 4000)]]
    edges = sparse.coo_array((np.ones(4000), ends), shape=(1000, 1000))
    adjacency = edges + edges.T
    Q = adjacency - sparse.diags_array(adjacency.sum(axis=1))
    with threadpool_limits(3, user_api="openmp"):
        found = ax.solve_qubo(Q, n_restarts=5, n_sweeps=100, random_state=0)
    assert found.energy == -4000
    with threadpool_limits(1):
        assert_array_equal(
            ax.solve_qubo(Q, n_restarts=5, n_sweeps=100, random_state=0).states, found.states
        )


def test_a_given_temperature_is_in_the_units_of_the_problem():
    """Starts at 01 and 11 end at 11, and 10 at 00. From 00, a flip that costs 1 leads to 11."""
    Q = sparse.kron(sparse.eye_array(4000), [[1, -1000], [0, 500]])
    found = ax.solve_qubo(Q, n_restarts=4, n_sweeps=1, temperature=(2, 2), random_state=0)
    assert found.states.mean() == pytest.approx((2 + np.exp(-1 / 2)) / 4, abs=0.015)


def test_ctrl_c(rng):
    with ctrl_c_after(0.05):
        ax.solve_qubo(rng.normal(size=(50, 50)), n_sweeps=10**12)


@pytest.mark.parametrize(
    ("Q", "options", "message"),
    [
        (np.ones((2, 3)), {}, "square"),
        ([[np.nan]], {}, "Q contains NaN"),
        (np.full((2, 2), 1e300), {}, "overflow"),
        ([[1]], {"n_restarts": 0}, "n_restarts"),
        ([[1]], {"n_sweeps": 1.5}, "n_sweeps"),
        ([[1]], {"temperature": (1, 0)}, "temperature"),
    ],
)
def test_bad_input_is_named(Q, options, message):
    with pytest.raises(ValueError, match=message):
        ax.solve_qubo(Q, **options)


def test_a_job_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="n_restarts"):
        ax.solve_qubo([[1]], n_restarts=10**13)
    with pytest.raises(MemoryError, match="variables"):
        ax.solve_qubo(sparse.coo_array((10**9, 10**9)))
