"""Recall from Hopfield nets, beside NumPy and Numba, on float32 arrays of -1 and 1."""

from functools import partial

import numpy as np
import pytest

import axonal as ax
from bench.memory import peers
from bench.memory.problems import patterns, repeated
from tests.memory.reference import damaged, letters

each_library = pytest.mark.parametrize("library", ["Axonal", "NumPy", "Numba"])


def run(race, workload, library, rule, X, count, noise):
    wanted = repeated(X, count)
    probes = damaged(np.random.default_rng(0), wanted, noise)
    if library == "Axonal":
        recall = ax.Hopfield(rule).fit(X).recall
    else:
        recall = peers.hopfield_recalls(peers.RULES[rule](X))[library]

    def overlap(states):
        return f"overlap {(states * wanted).mean():.4f}"

    slow = {"rounds": 1, "warm_up": False} if library == "NumPy" and X.shape[1] > 2000 else {}
    race(workload, library, partial(recall, probes), overlap, **slow)


@each_library
@pytest.mark.parametrize(("n", "n_patterns", "count"), [(1024, 80, 1000), (4096, 300, 500)])
def test_hebb(race, library, n, n_patterns, count):
    workload = f"Hopfield, Hebb, {n:,} neurons, {n_patterns} patterns, {count:,} probes"
    run(race, workload, library, "hebb", patterns(n_patterns, n), count, 0.15)


@each_library
def test_letters(race, library):
    workload = "Hopfield, projection, 26 letters, 1,000 probes"
    run(race, workload, library, "projection", letters().astype(np.float32), 1000, 0.1)
