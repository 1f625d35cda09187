"""A network's training data, in the coordinates in which it measures distances."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from axonal import _core
from axonal.base.blocks import summed
from axonal.base.memory import require_memory
from axonal.base.outliers import robust_scaling
from axonal.base.samples import Array, Samples
from axonal.base.scaling import Scaling


class Embedding(NamedTuple):
    """The map from a user's row to a point: the columns' scaling, then perhaps a matrix."""

    columns: Scaling
    matrix: Array | None = None

    @classmethod
    def of(cls, scale: Any, samples: Samples, weights: Array | None) -> Self:
        """From the estimators' parameter ``scale``."""
        standard, d = robust_scaling(samples, weights, classifies=True)[0], samples.n_features
        centred = standard._replace(factor=np.ones(d))
        if np.ndim(scale) == 0:
            if scale == "whiten":
                require_memory(32 * d**2, f"Whitening {d:,} columns", "Use scale=True.")
                return cls(standard, _whitening(samples, standard, weights))
            return cls(standard if scale else centred)
        given = check_array(scale, ensure_2d=False, dtype=np.float64, copy=True, input_name="scale")
        if given.shape[-1] != d or not given.any():
            raise ValueError(
                f"scale must be {d} factors or a matrix of {d} columns, and not all zero. Its "
                f"shape is {given.shape}."
            )
        if given.ndim == 1 and given.all():
            return cls(standard._replace(factor=np.ascontiguousarray(given)))
        require_memory(16 * len(given) * d, "The matrix of scale", "Drop the unused columns of X.")
        return cls(centred, np.diag(given) if given.ndim == 1 else given.T.copy())

    def points(self, samples: Samples) -> Array:
        scaled = samples.read(np.float64, *self.columns)
        return scaled if self.matrix is None else _core.matmul(scaled, self.matrix)

    def invert(self, points: Array) -> Array:
        """Rows, in the user's units, that map to these points."""
        scaled = points if self.matrix is None else points @ np.linalg.pinv(self.matrix)
        return self.columns.invert(scaled)


def _scatter(samples: Samples, scaling: Scaling, weights: Array | None) -> Array:
    centred = samples.read(np.float64, *scaling)
    return centred.T @ (centred if weights is None else centred * weights[:, None])


def _whitening(samples: Samples, scaling: Scaling, weights: Array | None) -> Array:
    """The covariance's inverse root. Directions in which nothing varies keep their size."""
    total = len(samples) if weights is None else float(weights.sum())
    variances, axes = np.linalg.eigh(summed(_scatter, np.add, samples, scaling, weights) / total)
    variances[variances <= 1e-10 * variances[-1]] = 1
    return (axes / np.sqrt(variances)) @ axes.T


def projection(points: Array, seed: int) -> Array:
    return np.einsum("ij,j->i", points, np.random.default_rng(seed).normal(size=points.shape[1]))


def places(projected: Array, reach: float | None = None) -> Array:
    """Where points stand in the random order, from 0 to 1. ``reach`` is the largest projection.

    The far digits of a projection are as good as random, and survive rounding and new units.
    """
    return (1e5 * np.pi * projected / (reach or abs(projected).max() or 1) + 0.5) % 1


class Examples(NamedTuple):
    """Distinct points in a random order, each with its total weight and its mean target.

    The order depends on the points alone. So any leading rows are a fair sample, and a fit is the
    same for shuffled rows, and for repeated rows as for whole-number weights.
    """

    points: Array
    targets: Array
    weights: Array
    ranks: Array  # where each point stands in order of first appearance
    scatter: Array  # for each output, the weighted squares of repeats about their mean target

    @classmethod
    def of(
        cls,
        points: Array,
        targets: Array,
        weights: Array | None,
        seed: int,
        reach: float | None = None,
    ) -> Self:
        if weights is None:
            weights = np.ones(len(points))
        elif not weights.all():
            points, targets, weights = (x[weights > 0] for x in (points, targets, weights))
        count, groups = _core.distinct_rows(points)
        if count > 1 and not 1e-100 < max(points.max(), -points.min()) < 1e100:
            raise ValueError("X is too large or too small to square its distances. Use scale=True.")
        scatter = np.zeros(targets.shape[1])
        if count < len(points):
            totals, rows = np.bincount(groups, weights), np.arange(len(points))
            means = sparse.csr_array((weights / totals[groups], (groups, rows))) @ targets
            scatter = np.einsum("i,ij,ij->j", weights, targets, targets)
            scatter -= np.einsum("i,ij,ij->j", totals, means, means)
            member = np.empty(count, np.intp)
            member[groups] = rows
            points, targets, weights = points.take(member, axis=0), means, totals
        order = np.argsort(places(projection(points, seed), reach))
        return cls(points, targets, weights, np.arange(count), scatter).take(order)

    @property
    def size(self) -> int:
        return len(self.points)

    def take(self, rows: Any) -> Self:
        """``rows`` is a slice or row numbers."""
        points, targets, weights, ranks = (
            x[rows] if isinstance(rows, slice) else x.take(rows, axis=0) for x in self[:4]
        )
        return self._replace(points=points, targets=targets, weights=weights, ranks=ranks)

    def table(self) -> _core.Table:
        return Samples(self.points).table()

    def in_given_order(self) -> Self:
        return self.take(np.argsort(self.ranks))
