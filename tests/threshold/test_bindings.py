"""Fitted arrays are public, so the core must refuse ones that do not fit."""

import numpy as np
import pytest
from scipy import sparse

import axonal as ax
from tests.threshold.reference import SQUARE, XOR


@pytest.mark.parametrize(
    ("model", "name", "spoil"),
    [
        (ax.RosenblattPerceptron(8, tol=None), "sensors_", lambda a: a + 2),
        (ax.RosenblattPerceptron(8, tol=None), "sensors_", np.invert),
        (ax.RosenblattPerceptron(8, tol=None), "signs_", lambda a: a[:-1]),
        (ax.RosenblattPerceptron(8, tol=None), "thresholds_", lambda a: a[:-1]),
        (ax.TracedNetwork(), "pattern_classes_", lambda a: a + 1),
        (ax.TracedNetwork(), "pattern_classes_", lambda a: a[:-1]),
    ],
)
def test_spoilt_arrays_raise(model, name, spoil):
    model.fit(SQUARE, XOR)
    setattr(model, name, spoil(getattr(model, name)))
    with pytest.raises(ValueError, match=r"out of range|do not fit"):
        getattr(model, "recall", model.predict)(SQUARE)


@pytest.mark.parametrize("column", [-1, 2])
def test_sparse_columns_out_of_range_raise(column):
    model, X = ax.Perceptron().fit(SQUARE, XOR), sparse.csr_array(SQUARE)
    X.has_canonical_format, X.indices[0] = True, column
    for call in (model.predict, lambda X: model.fit(X, XOR)):
        with pytest.raises(ValueError, match="invalid column indices"):
            call(X)
