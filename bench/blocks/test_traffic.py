"""What an epoch costs on two one-thread workers: bytes that leave them, and time."""

import time

import numpy as np
import pytest
from distributed import wait

import axonal as ax
from tests.blocks.cluster import bytes_sent, table, two_workers

NETWORK = {"hidden_layer_sizes": (64,), "max_iter": 4, "random_state": 0}
MODELS = {
    "SOM 30 x 30": ax.SOM((30, 30), max_iter=4),
    "Rprop 32-64-1": ax.MLPRegressor(solver="rprop", **NETWORK),
    "LM 32-4-1": ax.MLPRegressor(hidden_layer_sizes=(4,), solver="lm", max_iter=3, random_state=0),
    "Adam 32-64-1": ax.MLPRegressor(**NETWORK),
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with two_workers(tmp_path_factory.mktemp("workers"), 2e9) as client:
        yield client


def stored(client, n_blocks, shape):
    arrays = client.persist(list(table(n_blocks, shape)))
    wait(arrays)
    return arrays


@pytest.fixture(scope="module")
def rows(client):
    """On the workers, and in this process."""
    arrays = stored(client, 4, (125_000, 32))
    return arrays, [array.compute() for array in arrays]


def per_epoch(model, data, meter=lambda: 0):
    """The median seconds of an epoch after the first, and its median step of ``meter()``."""
    readings = []

    def read(_):
        readings.append((time.perf_counter(), meter(), time.perf_counter()))

    model.set_params(callbacks=[read]).fit(*data)
    ends, counts, starts = np.transpose(readings)
    return np.median(ends[1:] - starts[:-1]), np.median(np.diff(counts))


@pytest.mark.parametrize("name", MODELS)
def test_epoch(client, rows, figure, name):
    spread, sent = per_epoch(MODELS[name], rows[0], lambda: bytes_sent(client))
    local, _ = per_epoch(MODELS[name], rows[1])
    figure(
        f"{name}, 500,000 x 32 (128 MB) in 4 blocks",
        f"{sent / 1e6:.2f} MB and {spread * 1e3:.0f} ms an epoch; {local * 1e3:.0f} ms in memory",
    )


@pytest.mark.parametrize("n_blocks", [2, 100])
def test_overhead(client, figure, n_blocks):
    seconds, _ = per_epoch(MODELS["Rprop 32-64-1"], stored(client, n_blocks, (1000, 2)))
    figure(f"A pass over {n_blocks} tiny blocks", f"{seconds * 1e3:.0f} ms")
