"""A fitted NARX network with one hidden layer and one output, run by NumPy and by Numba.

The lags are counts. Everything is in the user's units, and in float64 as in Axonal.
"""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

numba = pytest.importorskip("numba")


def weights_of(model):
    """Hidden weights, biases, direct link, readout and its bias. The past outputs come first."""
    (hidden, out), (bias, out_bias) = model.coefs_, model.intercepts_
    link, readout = out[: len(hidden), 0], out[len(hidden) :, 0]
    return hidden.copy(), bias.copy(), link.copy(), readout.copy(), out_bias.item()


def lagged(signal, n):
    """Rows of x[t], ..., x[t - n + 1], with the first sample held before the start."""
    held = np.concatenate([signal[:1].repeat(n - 1, axis=0), signal])
    return sliding_window_view(held, n, axis=0)[..., ::-1].swapaxes(1, -1).reshape(len(signal), -1)


def numpy_run(weights, input_taps, past):
    """The free run after the outputs ``past``, which are the latest first."""
    (hidden, bias, link, readout, out_bias), n = weights, len(past)
    drives, direct = input_taps @ hidden[n:] + bias, input_taps @ link[n:] + out_bias
    feedback, linear = hidden[n - 1 :: -1].copy(), link[n - 1 :: -1].copy()
    y = np.concatenate([past[::-1], direct])
    for t, drive in enumerate(drives):
        past = y[t : t + n]
        y[t + n] += np.tanh(past @ feedback + drive) @ readout + past @ linear
    return y[n:]


def numpy_outputs(weights, taps):
    hidden, bias, link, readout, out_bias = weights
    return np.tanh(taps @ hidden + bias) @ readout + taps @ link + out_bias


def numpy_ahead(weights, input_taps, y, n_lags, steps):
    """The runs from all origins, side by side."""
    past = lagged(y, n_lags)[: len(y) - steps]
    for ahead in range(1, steps + 1):
        taps = np.hstack([past, input_taps[ahead : ahead + len(past)]])
        past = np.column_stack([numpy_outputs(weights, taps), past[:, :-1]])
    return np.concatenate([np.full(steps, np.nan), past[:, 0]])


@numba.njit(fastmath=True, inline="always")
def cycle(weights, taps, n_lags, sample, units):
    """Shifts an input into ``taps``, computes ``units`` and the output, and shifts that in."""
    hidden, bias, link, readout, y = weights
    for i in range(len(taps) - 1, n_lags - 1, -1):
        taps[i] = taps[i - len(sample)] if i >= n_lags + len(sample) else sample[i - n_lags]
    for j in range(len(units)):
        units[j] = bias[j]
    for i in range(len(taps) - 1, -1, -1):
        y += taps[i] * link[i]
        for j in range(len(units)):
            units[j] += taps[i] * hidden[i, j]
    for j in range(len(units)):
        units[j] = 1 - 2 / (np.exp(2 * units[j]) + 1)  # quicker than the C library's tanh
        y += units[j] * readout[j]
    for i in range(n_lags - 1, 0, -1):
        taps[i] = taps[i - 1]
    taps[0] = y
    return y


@numba.njit(fastmath=True)
def numba_run(weights, taps, n_lags, u):
    """The free run from the state ``taps``, which it advances."""
    units, y = np.empty(len(weights[1])), np.empty(len(u))
    for t in range(len(u)):
        y[t] = cycle(weights, taps, n_lags, u[t], units)
    return y


@numba.njit(fastmath=True)
def numba_filter(weights, taps, n, u, y, measurement, process):
    """One-step predictions of an extended Kalman filter on the last n outputs."""
    hidden, _, link, readout, _ = weights
    units, predicted = np.empty(len(readout)), np.empty(len(u))
    covariance, slopes, column = measurement * np.eye(n), np.empty(n), np.empty(n + 1)
    for t in range(len(u)):
        predicted[t] = cycle(weights, taps, n, u[t], units)
        for i in range(n):
            slopes[i] = link[i]
            for j in range(len(units)):
                slopes[i] += hidden[i, j] * readout[j] * (1 - units[j] ** 2)
        column[0] = process
        for i in range(n):
            column[i + 1] = 0
            for j in range(n):
                column[i + 1] += covariance[i, j] * slopes[j]
            column[0] += column[i + 1] * slopes[i]
        for i in range(n - 1, -1, -1):
            gain = column[i] / (column[0] + measurement)
            taps[i] += gain * (y[t] - predicted[t])
            for j in range(n - 1, -1, -1):
                shifted = covariance[i - 1, j - 1] if i and j else column[i + j]
                covariance[i, j] = shifted - gain * column[j]
    return predicted
