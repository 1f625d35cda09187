"""Random patterns of -1 and 1, and damaged copies of them."""

import numpy as np


def patterns(n_patterns, n, dtype=np.float32):
    bits = np.random.default_rng(n).integers(2, size=(n_patterns, n), dtype=np.int8)
    return (2 * bits - 1).astype(dtype)


def repeated(X, count):
    return X[np.arange(count) % len(X)]


def probes(X, count, noise=0.15):
    """``repeated(X, count)``, with each cell flipped with the chance ``noise``."""
    flips = np.random.default_rng(0).random((count, X.shape[1]), np.float32) < noise
    return repeated(X, count) * (1 - 2 * flips.view(np.int8))
