"""Annealing, beside dwave-samplers, which uses one thread. Races make 16 x 1,000 sweeps."""

from functools import cache, partial

import dimod
import numpy as np
import pytest
from dwave.samplers import SimulatedAnnealingSampler
from scipy import sparse
from scipy.spatial.distance import cdist

import axonal as ax


def cut_problem(n, start, end, weights):
    edges = sparse.coo_array((weights, (start, end)), shape=(n, n))
    adjacency = edges + edges.T
    return adjacency - sparse.diags_array(adjacency.sum(axis=1))


def random_graph(rng):
    start = rng.integers(2000, size=10_000)
    return cut_problem(2000, start, (start + rng.integers(1, 2000, 10_000)) % 2000, np.ones(10_000))


def spin_glass(rng):
    sites = np.arange(12**3).reshape(12, 12, 12)
    end = np.concatenate([np.roll(sites, 1, axis).ravel() for axis in range(3)])
    return cut_problem(sites.size, np.tile(sites.ravel(), 3), end, rng.normal(size=len(end)))


def tour(rng):
    distances, same, every = cdist(*[rng.random((15, 2))] * 2), np.eye(15), np.ones((15, 15))
    violations = np.kron(same, every) + np.kron(every, same) - 4 * np.eye(225)
    return np.kron(distances, np.roll(same, 1, axis=1)) + distances.max() * violations


PROBLEMS = {
    "maximum cut, 2,000 vertices": random_graph,
    "spin glass, 12 x 12 x 12": spin_glass,
    "dense, 400 variables": lambda rng: rng.normal(size=(400, 400)),
    "tour of 15 cities": tour,
}


@cache
def problem(name):
    return PROBLEMS[name](np.random.default_rng(0))


@pytest.mark.parametrize("library", ["Axonal", "dwave"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_qubo(race, name, library):
    Q = problem(name)
    model = dimod.BQM(Q.toarray() if sparse.issparse(Q) else Q, "BINARY")

    def call():
        if library == "Axonal":
            return ax.solve_qubo(Q, n_restarts=16, random_state=0).energies
        sampler = SimulatedAnnealingSampler()
        return sampler.sample(model, num_reads=16, num_sweeps=1000, seed=0).record.energy

    def quality(energies):
        return f"best {energies.min():.6g}, mean {energies.mean():.6g}"

    race(f"QUBO, {name}", library, call, quality, rounds=3, warm_up=False)


def test_sizes(sweep):
    """Restarts of 100 sweeps."""

    def rivals(n_restarts, n, dtype):
        Q = np.random.default_rng(0).standard_normal((n, n), dtype)
        sample = partial(SimulatedAnnealingSampler().sample, dimod.BQM(Q, "BINARY"), seed=0)
        solve = partial(ax.solve_qubo, Q, random_state=0)
        return {
            "Axonal": lambda: solve(n_restarts=n_restarts, n_sweeps=100).energy,
            "dwave": lambda: sample(num_reads=n_restarts, num_sweeps=100).first.energy,
        }

    sweep("solve_qubo", rivals, small=(4, 10), usual=(16, 150), odd=(3, 331), agree=np.isclose)
