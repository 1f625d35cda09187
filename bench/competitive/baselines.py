"""The competitive rules as a competent user of NumPy would write them."""

import numpy as np
from scipy import sparse

BLOCK = 1024  # rows whose scores stay in cache


def winners(X, units):
    scaled, lengths = -2 * units.T, (units**2).sum(axis=1)
    result = np.empty(len(X), np.intp)
    for start in range(0, len(X), BLOCK):
        scores = X[start : start + BLOCK] @ scaled
        scores += lengths
        result[start : start + BLOCK] = scores.argmin(axis=1)
    return result


def distances(X, units):
    squares = X @ (-2 * units.T)
    squares += np.einsum("ij,ij->i", units, units)
    squares += np.einsum("ij,ij->i", X, X)[:, None]
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def sums_by_winner(X, units, values):
    """The sum of ``values`` over each unit's rows, and their number."""
    n, found = len(X), winners(X, units)
    won = sparse.csc_array((np.ones(n, X.dtype), found, np.arange(n + 1)), (len(units), n))
    return won @ values, np.bincount(found, minlength=len(units)).astype(X.dtype)[:, None]


def gaussian(side, sigma, dtype):
    steps = np.arange(side, dtype=dtype)
    return np.exp(np.square(steps[:, None] - steps) / dtype.type(-2 * sigma**2))


def batch_map(X, units, side, sigmas):
    """A square map with a separable Gaussian."""
    for sigma in sigmas:
        totals, h = np.hstack(sums_by_winner(X, units, X)), gaussian(side, sigma, X.dtype)
        totals = (h @ (h @ totals.reshape(side, -1)).reshape(side, side, -1)).reshape(totals.shape)
        units = totals[:, :-1] / np.maximum(totals[:, -1:], 1e-30)
    return units


def online_map(X, units, side, sigma, rate):
    units, h = units.copy(), gaussian(side, sigma, X.dtype)
    for x in X:
        gaps = x - units
        row, column = divmod(np.einsum("ij,ij->i", gaps, gaps).argmin(), side)
        gaps *= np.outer(rate * h[row], h[column]).reshape(-1, 1)
        units += gaps
    return units


def online_winners(X, units, rate, y=None, labels=None):
    """Kohonen's rule or, given classes, LVQ1."""
    units = units.copy()
    for i, x in enumerate(X):
        gaps = x - units
        j = np.einsum("ij,ij->i", gaps, gaps).argmin()
        units[j] += (rate if y is None or y[i] == labels[j] else -rate) * gaps[j]
    return units


def k_means(X, units, n_epochs):
    for _ in range(n_epochs):
        sums, counts = sums_by_winner(X, units, X)
        units = np.where(counts > 0, sums / np.maximum(counts, 1), units)
    return units


def spread_rows(X, n, rng):
    """k-means++, with one trial a pick."""
    picks, lengths = [0], np.einsum("ij,ij->i", X, X)
    gaps = np.full(len(X), np.inf, X.dtype)
    for _ in range(n - 1):
        np.minimum(gaps, abs(lengths - X @ (2 * X[picks[-1]]) + lengths[picks[-1]]), out=gaps)
        running = gaps.cumsum()
        picks.append(running[:-1].searchsorted(rng.random() * running[-1]))
    return X[picks]


def blend(X, units, outputs, activity, n):
    """The mean output of the n nearest units, with weights that fall to zero at the next."""
    table = distances(X, units)
    nearest = np.argpartition(table, n, axis=1)[:, : n + 1]
    gaps = np.take_along_axis(table, nearest, axis=1)
    shares = np.square(gaps[:, -1:] - gaps) * activity[nearest]
    return np.einsum("ij,ij->i", shares, outputs[nearest]) / shares.sum(axis=1)


def maxnet(X, epsilon):
    result, rows, a = np.empty_like(X), np.arange(len(X)), X
    while len(rows):
        a = np.maximum(a - epsilon * (a.sum(axis=1, keepdims=True) - a), 0)
        if (done := np.count_nonzero(a, axis=1) <= 1).any():
            result[rows[done]] = a[done]
            rows, a = rows[~done], a[~done]
    return result
