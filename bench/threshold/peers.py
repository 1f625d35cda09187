"""Threshold neurons as a competent user would write them in NumPy and SciPy."""

import numpy as np
from scipy.optimize import linprog
from sklearn.metrics import r2_score
from sklearn.utils.extmath import row_norms


class BatchRule:
    """The perceptron, or without classes Adaline, on scaled data.

    The rules cannot be vectorised over rows, so this makes one update for each 256 of them. That is
    less work than the rules do, and learns less in an epoch.
    """

    BATCH = 256

    def __init__(self, X, n_classes=0):
        n_units, some = n_classes if n_classes > 2 else 1, X[:1000]
        self.codes = 2 * np.eye(n_classes, dtype=X.dtype)[:, -n_units:] - 1 if n_classes else None
        self.weights = np.zeros((X.shape[1], n_units), X.dtype)
        self.bias, self.rng = np.zeros(n_units, X.dtype), np.random.default_rng(0)
        self.rate = 1 / (self.BATCH * (1 + row_norms(some, squared=True).mean()))

    def fit(self, X, y, n_epochs=1):
        classify = self.codes is not None
        targets = self.codes[y] if classify else y[:, None].astype(X.dtype, copy=False)
        for _ in range(n_epochs):
            order = self.rng.permutation(len(y))
            for first in range(0, len(y), self.BATCH):
                rows = order[first : first + self.BATCH]
                x, t = X[rows], targets[rows]
                sums = x @ self.weights + self.bias
                change = self.rate * (t * (t * sums <= 0) if classify else t - sums)
                self.weights += x.T @ change
                self.bias += change.sum(axis=0)
        return self

    def score(self, X, y):
        sums = X @ self.weights + self.bias
        return r2_score(y, sums) if self.codes is None else (strongest(sums) == y).mean()


def strongest(sums):
    return (sums[:, 0] > 0).view(np.int8) if sums.shape[1] == 1 else sums.argmax(axis=1)


def association_matrix(model, dtype):
    """The connections of a ``RosenblattPerceptron`` as a full matrix, for BLAS."""
    matrix = np.zeros((model.n_features_in_, model.n_associations), dtype)
    np.add.at(matrix, (model.sensors_, np.arange(model.n_associations)[:, None]), model.signs_)
    return matrix


def associations(X, matrix, thresholds):
    return np.copysign(1, X @ matrix - thresholds)


def traced_patterns(X, y):
    """The distinct patterns of each class, as bits."""
    firing, (classes, codes) = (X.min() + X.max()) / 2 < X, np.unique(y, return_inverse=True)
    rows = np.column_stack([codes.astype(np.uint8), np.packbits(firing, axis=1)])
    return classes, np.unique(rows.view(f"V{rows.shape[1]}")[:, 0])


def signed_rows(X, y):
    return np.column_stack([X, np.ones(len(X))]) * (2 * y - 1)[:, None]


def least_violation(X, y):
    """The optimum of Mangasarian's program, from its dual, which has one constraint a column."""
    rows = signed_rows(X, y)
    bounds = np.column_stack([np.zeros(len(X)), len(X) / np.bincount(y)[y]])
    dual = {"A_eq": rows.T, "b_eq": np.zeros(rows.shape[1]), "bounds": bounds}
    return -linprog(-np.ones(len(X)), **dual, options={"presolve": False}).fun / len(X)


def separable(X, y):
    program = np.zeros(X.shape[1] + 1), -signed_rows(X, y), -np.ones(len(X))
    return linprog(*program, bounds=(None, None), options={"presolve": False}).success
