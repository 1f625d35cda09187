"""The memories as a competent user would write them: vectorised NumPy, and Numba around BLAS.

Each function uses one pool of threads, since the idle threads of a second would slow it down.
"""

from functools import partial

import numba
import numpy as np
from scipy import linalg
from threadpoolctl import ThreadpoolController

jit = numba.njit(cache=True, fastmath=True)
parallel_jit = numba.njit(cache=True, fastmath=True, parallel=True)
# For loops of small updates, and where Numba owns the threads.
serial_blas = ThreadpoolController().wrap(limits=1, user_api="blas")


def hollow(W):
    np.fill_diagonal(W, 0)
    return W


def hebb(X):
    """Whole numbers: dividing by N would not change recall."""
    return hollow(X.T.copy() @ X)  # the copy avoids a slower symmetric product


def pseudo_inverse_rule(A, B):
    A64 = A.astype(np.float64)
    duals = np.linalg.inv(A64 @ A64.T) @ B
    return A.T @ duals.astype(np.float32)


def projection(X):
    return hollow(pseudo_inverse_rule(X, X))


@parallel_jit
def storkey(X):
    n = X.shape[1]
    W, growth = np.zeros((n, n), np.float32), np.float32(1 + 2 / n)
    g = np.empty(n, np.float32)
    for p in range(len(X)):
        x = X[p]
        for i in numba.prange(n):
            h = np.float32(0)
            for j in range(n):
                h += W[i, j] * x[j]
            g[i] = (x[i] / 2 - h) / n
        for i in numba.prange(n):
            xi, gi = x[i], g[i]
            for j in range(n):
                W[i, j] = growth * W[i, j] + xi * g[j] + gi * x[j]
            W[i, i] = 0
    return W


def projection_with(W, X):
    """Greville's update of the projection matrix ``W``, which keeps its diagonal."""
    rest = X - X @ W
    return W + rest.T @ (np.linalg.inv(rest @ rest.T) @ rest)


RULES = {"hebb": hebb, "projection": projection, "storkey": storkey}


def asynchronous(W, probes, order):
    """All probes at once, a neuron at a time. A single probe skips to its next flip."""
    if len(probes) == 1:
        s, h = probes[0].copy(), probes[0] @ W
        while len(wrong := order[(s * h < 0)[order]]):
            for i in wrong:
                if s[i] * h[i] < 0:
                    s[i] = -s[i]
                    h += 2 * s[i] * W[i]
        return s[None]
    S = probes.copy()
    H = S @ W
    while (S * H < 0).any():
        for i in order:
            rows = np.flatnonzero(S[:, i] * H[:, i] < 0)
            S[rows, i] *= -1
            H[rows] += 2 * S[rows, i, None] * W[i]
    return S


@jit
def _settle(W, s, h, order):
    changed = True
    while changed:
        changed = False
        for i in order:
            if s[i] * h[i] < 0:
                s[i] = -s[i]
                step, row, changed = np.float32(2) * s[i], W[i], True
                for j in range(len(h)):
                    h[j] += step * row[j]


@jit
def _settle_all(W, S, order):
    H = S @ W if len(S) > 1 else (S[0] @ W).reshape(S.shape)
    for r in range(len(S)):
        _settle(W, S[r], H[r], order)


@parallel_jit
def _settle_in_parts(W, S, order, size):
    for part in numba.prange(-(-len(S) // size)):
        _settle_all(W, S[part * size : (part + 1) * size], order)


def asynchronous_numba(W, probes, order):
    """For several probes, Numba owns the threads and BLAS must be held to one."""
    S = probes.copy()
    if len(S) == 1:
        _settle_all(W, S, order)
    else:
        _settle_in_parts(W, S, order, -(-len(S) // numba.get_num_threads()))
    return S


@jit
def threshold(H, S):
    out = np.empty_like(S)
    for r in range(len(S)):
        for j in range(S.shape[1]):
            out[r, j] = -S[r, j] if H[r, j] * S[r, j] < 0 else S[r, j]
    return out


def iterate(step, states, tolerance=0, limit=100):
    """Repeat ``step`` on the rows that still move."""
    result, active = states.copy(), np.arange(len(states))
    for _ in range(limit):
        moved = step(states)
        change = abs(moved - states) > tolerance if tolerance else moved != states
        moving = change.any(axis=1)
        if not moving.all():
            result[active[~moving]] = moved[~moving]
            active, moved = active[moving], moved[moving]
        states = moved
        if not len(active):
            break
    result[active] = states
    return result


def pair_matrices(rule, A, B):
    if rule == "hebb":
        return (W := A.T @ B), W.T
    return pseudo_inverse_rule(A, B), pseudo_inverse_rule(B, A)


def competitive_layers(A, B):
    """The distinct patterns of each side, and how often each two came together."""
    keys = [np.packbits(X > 0, axis=1) for X in (A, B)]
    (_, first_a, i), (_, first_b, j) = (
        np.unique(x.view(f"V{x.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        for x in keys
    )
    return A[first_a], B[first_b], np.unique(i * len(first_b) + j, return_counts=True)


def bam(forward, backward, cues):
    off = np.full((len(cues), forward.shape[1]), -1, np.float32)
    first = threshold(cues @ forward, off)
    return iterate(
        lambda B: threshold(threshold(B @ backward, cues[: len(B)]) @ forward, B), first, limit=20
    )


def continuous(W, probes, gain, step):
    def euler(U):
        return U + step * (np.tanh(gain * U) @ W - U)

    return np.tanh(gain * iterate(euler, probes, 1e-4 * step))


def continuous_bam(forward, backward, cues, gain):
    def bounce(U):
        return np.tanh(gain * (np.tanh(gain * U) @ backward)) @ forward

    return np.tanh(gain * iterate(bounce, np.tanh(gain * cues) @ forward, 1e-4))


def dense(X, halved_squares, probes, beta):
    if beta == np.inf:
        return X[(probes @ X.T - halved_squares).argmax(axis=1)]

    def attend(S):
        scores = beta * (S @ X.T - halved_squares)
        weights = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -60))
        return weights / weights.sum(axis=1, keepdims=True) @ X

    return iterate(attend, probes, 1e-4)


@serial_blas
def delta_rule(W, A, B):
    for a, b in zip(A, B, strict=True):
        error = b - linalg.blas.sgemv(1, W.T, a)
        linalg.blas.sger(0.2 / len(a), error, a, a=W.T, overwrite_a=True)
    return W


@jit
def delta_rule_numba(W, A, B):
    for p in range(len(A)):
        error = (B[p] - A[p] @ W) * np.float32(0.2 / A.shape[1])
        for i in range(len(W)):
            for j in range(W.shape[1]):
                W[i, j] += A[p, i] * error[j]
    return W


def hopfield_recalls(W):
    """library -> function of the probes, with the neurons updated in turn."""
    order = np.arange(len(W))
    one = partial(asynchronous_numba, W, order=order)
    several = serial_blas(one)
    return {
        "NumPy": partial(asynchronous, W, order=order),
        "Numba": lambda probes: (several if len(probes) > 1 else one)(probes),
    }
