"""The base of every estimator: one validation path, and fits that succeed or change nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from axonal.base.blocks import Blocks
from axonal.base.parameters import check_parameters, parameters
from axonal.base.samples import DaskInputError, Samples, is_dask


@parameters
class Estimator(BaseEstimator):
    """Fitted state is every attribute whose name ends in an underscore, private ones included.

    It is plain data: arrays, numbers, strings, named tuples of these, and lists that only grow.
    """

    @contextmanager
    def _fitting(self, *, resume: bool = False) -> Iterator[bool]:
        """Check the parameters, and undo the block if it fails. Yields whether the start is fresh.

        With ``resume``, a fitted model goes on from copies of its arrays. Ctrl-C keeps the new
        state if the block has called ``_mark_usable``.
        """
        check_parameters(self)
        fresh = not (resume and self.__sklearn_is_fitted__())
        attributes, lengths = self.__dict__, {}
        before = {name: attributes[name] for name in filter(is_state, attributes)}
        try:
            for name, value in before.items():
                if fresh:
                    del attributes[name]
                elif isinstance(value, np.ndarray):
                    attributes[name] = np.array(value)
                elif type(value) is list:
                    lengths[name] = len(value)
            yield fresh
            self._mark_usable()
        except BaseException as error:
            if not (isinstance(error, KeyboardInterrupt) and self.__sklearn_is_fitted__()):
                for name in [*filter(is_state, attributes)]:
                    del attributes[name]
                attributes.update(before)
                for name, length in lengths.items():
                    del before[name][length:]
            if isinstance(error, DaskInputError):
                error.args = error.args[0], type(self).__name__
            raise

    def _mark_usable(self) -> None:
        """Declare, during a fit, that the model can predict from here on."""
        self._usable_ = True

    def __sklearn_is_fitted__(self) -> bool:
        return "_usable_" in self.__dict__

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )

    def _samples(
        self,
        X: Any,
        *,
        reset: bool = False,
        accept_sparse: bool = False,
        allow_nan: bool = False,
        accept_dask: bool = False,
    ) -> Samples:
        """Check ``X``, and record its columns (``reset``) or compare them with the fitted ones."""
        if not reset:
            self._check_fitted()
        reader = Blocks if is_dask(X) else Samples
        if reader is Blocks and not accept_dask:
            raise DaskInputError("X", type(self).__name__)
        samples = reader.of(X, accept_sparse=accept_sparse, allow_nan=allow_nan)
        self._check_columns(X, samples, reset=reset)
        return samples

    def _check_columns(self, X: Any, samples: Samples, *, reset: bool) -> None:
        """scikit-learn's check is slow, so it is left for where names may be new or at odds."""
        if (names := self.__dict__.get("feature_names_in_")) is None:
            same = type(X) in (np.ndarray, list) or sparse.issparse(X)
        else:
            same = hasattr(X, "columns") and np.array_equal(np.asarray(X.columns, object), names)
        if same and reset:
            self.n_features_in_ = samples.n_features
        elif not same or samples.n_features != self.n_features_in_:
            named = X if hasattr(X, "columns") else samples.values
            validate_data(self, named, reset=reset, skip_check_array=True)


@cache
def is_state(attribute: str) -> bool:
    return attribute.endswith("_") and not attribute.endswith("__")
