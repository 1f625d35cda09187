"""Interpolation and smoothing of scattered data."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from axonal import _core
from axonal.base.estimator import Estimator
from axonal.base.memory import require_memory
from axonal.base.parameters import ArrayParameter, Check, Count, NonNegative, Positive, parameters
from axonal.base.samples import Array, Samples, check_sample_weight
from axonal.base.scaling import Scaling
from axonal.base.targets import numeric_targets
from axonal.rbf.dense import DenseSystem, require_dense_memory
from axonal.rbf.diagnosis import expected_range, probes, warn_if_inexact, warn_wild
from axonal.rbf.kernels import MIN_DEGREE, SHAPELESS, Kernel, radial
from axonal.rbf.local import LocalSystem, require_local_memory
from axonal.rbf.sites import Sites, any_finite, middle_and_reach
from axonal.rbf.tuning import Tuner

Degree = Annotated[int, Check(lambda n: -1 <= n <= 30, "an integer from -1 to 30")]


@parameters
class RBFInterpolator(MultiOutputMixin, RegressorMixin, Estimator):
    """A smooth function through scattered data: radial functions plus a polynomial.

    Distances are Euclidean, in the units of ``X``. Explicit ``epsilon``, ``smoothing`` and
    ``degree`` mean what they do in ``scipy.interpolate.RBFInterpolator``. Repeated sites are merged
    to their mean, and the polynomial drops the terms that the sites do not determine.

    Parameters
    ----------
    kernel : str, default="thin_plate_spline"
        One of "thin_plate_spline", "linear", "cubic" and "quintic", which have no shape, or
        "gaussian", "multiquadric", "inverse_multiquadric", "inverse_quadratic", "tension" and
        "completely_regularized".
    epsilon : float, "auto" or None, default="auto"
        The shape, which multiplies distances. "auto" and None minimise the leave-one-out error.
    smoothing : float, array of shape (n_samples,) or "auto", default="auto"
        Added to the diagonal of the kernel matrix; 0 interpolates exactly. "auto" minimises the
        leave-one-out error, after merging sites that nearly coincide but disagree.
    degree : int or None, default=None
        The degree of the polynomial, or -1 for none. None is the least that the kernel needs, and
        at least 0.
    neighbors : int or None, default=None
        If set, each query is interpolated from this many nearest sites.

    Attributes
    ----------
    epsilon_ : float
        The shape in use.
    smoothing_ : float or ndarray
        The smoothing in use.
    degree_ : int
        The degree in use.
    sites_ : ndarray of shape (n_sites, n_features)
        The sites after merging, in order of first appearance, without those of weight zero.
    values_ : ndarray of shape (n_sites, ...)
        Their values.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Set if ``X`` has column names.
    """

    kernel: Kernel = "thin_plate_spline"
    _: KW_ONLY
    epsilon: Positive | Literal["auto"] | None = "auto"
    smoothing: NonNegative | Literal["auto"] | ArrayParameter = "auto"
    degree: Degree | None = None
    neighbors: Count | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to real or complex values ``y`` of shape (n_samples, ...) at the sites ``X``.

        A site's smoothing is divided by its ``sample_weight``.
        """
        with self._fitting():
            sites = self._read_sites(self._samples(X, reset=True), y, sample_weight)
            local = self.neighbors is not None and self.neighbors < sites.size
            self._choose_degree(sites, self.neighbors if local else None)
            cuts = None
            if isinstance(self.smoothing, str):
                sites, cuts = sites.without_conflicts()
            self._kernel_ = self.kernel
            self._expected_ = expected_range(sites.values, has_polynomial=self.degree_ >= 0)
            if self.neighbors is not None and self.neighbors < sites.size:
                sites, cuts = sites.in_tree_order() if cuts is None else (sites, cuts)
                self._fit_locally(sites, cuts, self.neighbors)
            else:
                self._fit_globally(sites)
            self.epsilon_ = self._shape_ * float(self._scaling_.factor[0])
            per_site = np.ndim(self.smoothing) > 0
            self.smoothing_ = np.array(self.smoothing, float) if per_site else self._smoothing_
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The interpolant at the points ``X``: (n_samples, ...), like ``y``."""
        samples = self._samples(X)
        values, is_wild = self._evaluate(samples, self._scaling_)
        if is_wild:
            warn_wild()
        return self._shaped(values, samples.result_dtype)

    def gradient(self, X: ArrayLike) -> Array:
        """The interpolant's derivatives at the points ``X``: (n_samples, ..., n_features)."""
        samples = self._samples(X)
        slopes = self._evaluate(samples, self._scaling_, gradient=True)[0]
        slopes *= self._scaling_.factor[0]
        slopes = self._shaped(slopes, samples.result_dtype)
        return np.moveaxis(slopes.reshape(len(samples), -1, *self._value_shape_), 1, -1)

    def loo_residuals(self) -> Array:
        """For each of ``sites_``, its value minus that of the interpolant fitted without it.

        The shape and smoothing stay as fitted. Without ``neighbors`` this has a closed form, which
        is NaN at a site that the polynomial cannot do without.
        """
        self._check_fitted()
        sites, phi = self._sites_, radial(self._kernel_, self._shape_)
        if self._local_ is None:
            require_dense_memory(sites.size, copies=2 if self._definite else 3)
            system = DenseSystem(sites, self.degree_, self._definite)
            sites, residuals = (
                system.sites,
                system.solve(phi, self._smoothing_, sites.size).left_out,
            )
        else:
            every = np.arange(sites.size)
            residuals = self._local_.residuals(every, phi, self._smoothing_, left_out=True)
        return self._shaped(residuals[np.argsort(sites.rows)])

    @property
    def sites_(self) -> Array:
        self._check_fitted()
        return self._scaling_.invert(self._sites_.points[np.argsort(self._sites_.rows)])

    @property
    def values_(self) -> Array:
        self._check_fitted()
        return self._shaped(self._sites_.values[np.argsort(self._sites_.rows)])

    @property
    def _definite(self) -> bool:
        return self.degree_ >= MIN_DEGREE[self._kernel_]

    def _read_sites(self, samples: Samples, y: Any, sample_weight: ArrayLike | None) -> Sites:
        n = len(samples)
        values, weights = self._read_values(y, n), check_sample_weight(sample_weight, n)
        columns = samples.statistics(weights)
        reach = float(np.max(columns.max / 2 - columns.min / 2))
        # A power of two scales without rounding, so equal distances stay equal.
        factor = math.ldexp(1, -max(math.frexp(reach)[1], -1000))
        self._scaling_ = Scaling(
            columns.min / 2 + columns.max / 2, np.full(samples.n_features, factor)
        )
        points = samples.read(np.float64, *self._scaling_)
        sites = Sites(points, values, np.ones(n), self._slack(n), np.arange(n))
        if weights is not None:
            sites = sites._replace(weights=weights).take(np.flatnonzero(weights))
            sites = sites._replace(slack=sites.slack / sites.weights)
        return sites.without_repeats()

    def _read_values(self, y: Any, n: int) -> Array:
        """A real (n, outputs) copy of ``y``, whose kind and shape are recorded."""
        if y is not None and not np.ma.isMaskedArray(y):
            y = y.toarray() if hasattr(y, "toarray") else np.asarray(y)
        self._value_shape_, self._complex_ = np.shape(y)[1:], np.iscomplexobj(y)
        if np.ndim(y) > 0 and y.size:
            y = y.reshape(len(y), -1)
            if self._complex_:
                y = y.astype(np.complex128, order="C").view(np.float64)
        return numeric_targets(y, n).read(np.float64)

    def _slack(self, n: int) -> Array:
        if np.ndim(self.smoothing) == 0:
            return np.ones(n)
        slack = np.array(self.smoothing, np.float64)
        if slack.shape != (n,) or not (np.isfinite(slack) & (slack >= 0)).all():
            raise ValueError(f"smoothing must hold one non-negative number for each of {n} sites.")
        return slack

    def _choose_degree(self, sites: Sites, k: int | None) -> None:
        """Sets the degree, and refuses a problem that is too large before any work is done."""
        needed = MIN_DEGREE[self.kernel]
        self.degree_ = max(needed, 0) if self.degree is None else int(self.degree)
        if k is None:
            require_dense_memory(sites.size)
        else:
            require_local_memory(k, self.degree_ >= needed)
        n, degree = k or sites.size, max(self.degree_, 0)
        n_terms = math.comb(min(self.n_features_in_, n - 1) + degree, degree)
        if n_terms > max(n, 2000):
            raise ValueError(
                f"A polynomial of degree {degree} has {n_terms:,} terms here, far more than {n:,} "
                "sites can determine. Lower degree, or choose a kernel that needs a lower one."
            )

    def _tuner(self, sites: Sites) -> Tuner:
        """What the parameters fix, in the coordinates of ``sites``."""
        smoothing: Any = self.smoothing
        if isinstance(smoothing, str):
            smoothing = None
        else:
            smoothing = float(np.any(smoothing) if np.ndim(smoothing) else smoothing)
        unit, shape = 1 / float(self._scaling_.factor[0]), None
        if not isinstance(self.epsilon, str | None):
            shape = float(self.epsilon) * unit
        elif self.kernel in SHAPELESS:
            # Explicit settings refer to a shape of 1. Otherwise any will do; this rounds least.
            shape = unit if smoothing or not self._definite else 1 / sites.diameter
        return Tuner(self.kernel, shape, smoothing, self.degree_, self._definite)

    def _fit_locally(self, sites: Sites, cuts: Array, k: int) -> None:
        self._shape_, self._smoothing_ = self._tuner(sites).for_neighbours(sites, cuts, int(k))
        self._local_: LocalSystem | None = LocalSystem(
            sites, cuts, int(k), self.degree_, self._definite
        )
        self._sites_ = sites
        if self._smoothing_ == 0 and not isinstance(self.smoothing, str):
            some = np.arange(0, sites.size, 1 + sites.size // (64 if k < 100 else 8))
            misses = self._local_.residuals(
                some, radial(self.kernel, self._shape_), 0, left_out=False
            )
            warn_if_inexact(abs(misses).max(axis=0), self._expected_)

    def _fit_globally(self, sites: Sites) -> None:
        settings, system, solution = self._tuner(sites).for_all_sites(sites)
        self._shape_, self._smoothing_ = settings
        self._local_, self._sites_ = None, system.sites
        self._frame_ = system.frame
        self._weights_, self._tail_ = solution.weights.T.copy(), solution.tail.T.copy()
        if self._evaluate(Samples(probes(system.sites.points, solution.weights)), ())[1]:
            warn_wild()
        elif not isinstance(self.smoothing, str):
            warn_if_inexact(solution.misfit, self._expected_)

    def _evaluate(
        self, samples: Samples, scaling: tuple[Array, ...], gradient: bool = False
    ) -> tuple[Array, bool]:
        """The results, and whether one within the sites' bounding box is wild."""
        n_outputs, points = self._expected_.shape[1], self._sites_.points
        n_results = len(samples) * n_outputs * (samples.n_features if gradient else 1)
        require_memory(8 * n_results, "The result", "Pass fewer rows at a time.")
        queries, phi = samples.table(*scaling), radial(self._kernel_, self._shape_)
        expected = any_finite(n_outputs) if gradient else self._expected_
        if self._local_ is None:
            terms = points, self._weights_, self._frame_, self.degree_, self._tail_
            results, tame = _core.interpolate_globally(queries, gradient, expected, phi, *terms)
        else:
            results, tame = self._local_.evaluate(
                queries, phi, self._smoothing_, expected, gradient=gradient
            )
        if tame:
            return results, False
        if not np.isfinite(results).all():
            raise ValueError(
                "The interpolant overflows: X is too far from the sites, or y or epsilon too large."
            )
        beyond = ((results < expected[0]) | (results > expected[1])).any(axis=1)
        strays = Samples(samples.values[beyond]).read(np.float64, *scaling)
        middle, reach = middle_and_reach(points)
        return results, bool((abs(strays - middle) <= reach).all(axis=1).any())

    def _shaped(self, results: Array, dtype: Any = np.float64) -> Array:
        """Rows of real outputs, back in the kind and shape of ``y``."""
        if self._complex_:
            results, dtype = results.view(np.complex128), np.result_type(dtype, np.complex64)
        return results.reshape(len(results), *self._value_shape_).astype(dtype, copy=False)
