"""What the perceptron and Adaline share: they learn from one row at a time."""

import math
from dataclasses import KW_ONLY
from typing import Any, Literal, NamedTuple

import numpy as np

from axonal import _core
from axonal.base.parameters import Patience, Precision, parameters
from axonal.base.samples import Array, Samples
from axonal.base.scaling import Scaling
from axonal.base.training import IterativeEstimator
from axonal.threshold.linear import Inputs, LinearUnits, checked_response, inputs_type, uncentred
from axonal.threshold.sparse_input import centred, sparse_scaling


class Plateau(NamedTuple):
    """The lowest loss of this call, and the epochs since it last fell by enough."""

    best: float = math.inf
    length: int = 0

    def after(self, loss: float, tol: float, negligible: float = 0.0) -> "Plateau":
        """A fall counts if it exceeds ``tol`` times the loss, or times ``negligible`` if more."""
        fell = self.best - loss > tol * max(loss, negligible)
        return Plateau(min(self.best, loss), 0 if fell else self.length + 1)


@parameters
class DeltaRule(LinearUnits, IterativeEstimator):
    """``_current_`` holds the weights that the rule works on, in the precision of training.

    ``_centred_`` lists the columns that have an offset, so that sparse rows need not look at all.
    """

    _: KW_ONLY
    fit_intercept: bool = True
    scale: bool = True
    shuffle: bool = True
    n_iter_no_change: Patience = 5
    dtype: Literal["auto"] | Precision = "auto"

    def _precision(self) -> np.dtype[Any]:
        if self.dtype == "auto":
            return np.dtype(np.float32 if self.scale else np.float64)
        return np.dtype(self.dtype)

    def _fit_scaling(self, samples: Samples, weights: Array | None) -> None:
        if not self.scale:
            scaling = Scaling.identity(samples.n_features)
        elif samples.is_sparse:
            scaling = sparse_scaling(samples, weights, may_centre=self.fit_intercept)
        else:
            scaling = self._dense_scaling(samples, weights)
            scaling = scaling if self.fit_intercept else uncentred(scaling)
        self._scaling_, self._centred_ = scaling, np.flatnonzero(scaling.offset != 0)

    def _dense_scaling(self, samples: Samples, weights: Array | None) -> Scaling:
        return Scaling.of_inputs(samples, weights)

    def _training_inputs(self, samples: Samples) -> Inputs:
        dtype, (offset, factor) = self._current_.dtype, self._scaling_
        if samples.is_sparse and len(samples) * len(self._centred_) <= 2 * samples.values.nnz:
            parts = centred(samples, self._centred_, offset).sparse_parts()
            return inputs_type(dtype)(*parts, factor, self.fit_intercept)
        table = samples.table_for_shuffling(dtype, offset, factor)
        return inputs_type(dtype)(table, self.fit_intercept)

    def _respond(self, samples: Samples) -> Array:
        if not samples.is_sparse:
            return super()._respond(samples)
        (offset, factor), columns = self._scaling_, self._centred_
        sums = checked_response(
            _core.UnitInputs64(*samples.sparse_parts(), factor, True), self._weights_
        )
        if len(columns):  # centring the rows would fill in their zeros
            sums -= (offset[columns] * factor[columns]) @ self._weights_[columns]
        return sums

    def _publish(self, weights: Array) -> None:
        """Predict with these weights from now on. The core changes them only as an epoch ends."""
        if not np.isfinite(weights).all():
            raise self._divergence()
        self._weights_ = weights.astype(np.float64, copy=False)

    def _assign(self, coef: Array, intercept: Array) -> None:
        super()._assign(coef, intercept)
        self._current_: Array = self._weights_.astype(self._current_.dtype)
