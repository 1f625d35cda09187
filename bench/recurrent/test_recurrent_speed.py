"""Training beside JAX, PyTorch, pyrenn and NumPy, on the Silverbox."""

import numpy as np
import pytest
from scipy.stats import zscore

import axonal as ax
from bench.recurrent import peers
from tests.datasets import arrays


def silverbox(n, batch=1):
    """Standardised inputs and outputs, (batch, n)."""
    data = arrays("silverbox")
    rows = 1000 + 1700 * np.arange(batch)[:, None] + np.arange(n)
    return [zscore(data[name].ravel()[rows], axis=None) for name in ("u_train", "y_train")]


def mse(value):
    return f"MSE {value:.2g}"


@pytest.mark.parametrize("library", ["Axonal", "JAX", "PyTorch", "NumPy"])
@pytest.mark.parametrize(("n", "batch"), [(16, 1), (32, 16), (128, 32)])
def test_elman(race, library, n, batch):
    u, y = silverbox(50 * peers.WINDOW, batch)
    if library == "Axonal":
        model = peers.plain_elman(n, batch)
        data = (list(u), list(y)) if batch > 1 else (u[0], y[0])

        def call():
            return 2 * model.fit(*data).loss_curve_[0]
    else:
        makers = {"JAX": peers.jax_elman, "PyTorch": peers.torch_elman, "NumPy": peers.numpy_elman}
        call = makers[library](u, y, n)
    workload = f"Elman, {n} units, batch {batch}: 50 updates of 64 steps"
    race(workload, library, call, mse, flops=6 * u.size * n * (n + 2))


@pytest.mark.parametrize("library", ["Axonal", "JAX", "pyrenn", "NumPy"])
def test_narx(race, library):
    (u,), (y,) = silverbox(1000)
    n = 3 if library == "pyrenn" else 20
    if library == "Axonal":
        model = peers.plain_narx(10, 3, n)

        def call():
            return 2 * model.fit(u, y).loss_curve_[-1]
    elif library == "pyrenn":
        call = peers.pyrenn_narx(u, y, n)
    else:
        maker = peers.jax_narx if library == "JAX" else peers.numpy_narx
        call = maker(peers.NarxProblem(u, y, 10, 3), n)
    once = {"rounds": 1, "warm_up": False} if library == "pyrenn" else {}
    workload = "NARX, 71 weights, 1,000 steps: one free-run LM iteration"
    race(workload, library, call, lambda value: f"{mse(value)} after {n}", per=n, **once)


@pytest.mark.parametrize("library", ["Axonal", "JAX", "NumPy"])
@pytest.mark.parametrize(("n", "length"), [(8, 10_000), (32, 2000), (64, 500)])
def test_rtrl(race, library, n, length):
    (u,), (y,) = silverbox(length)
    if library == "Axonal":

        def call():
            options = {"solver": "sgd", "learning_rate_init": peers.ONLINE_RATE, "horizon": None}
            model = ax.RTRN(n - 1, random_state=0, **options)
            return 2 * model.partial_fit(u, y).loss_curve_[0]
    else:
        call = {"JAX": peers.jax_rtrl, "NumPy": peers.numpy_rtrl}[library](u, y, n)
    race(f"RTRL, {n} neurons: 1,000 samples", library, call, mse, per=length / 1000)
