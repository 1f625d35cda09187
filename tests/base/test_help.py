"""What a user sees at the prompt."""

import inspect

import pytest
from sklearn.exceptions import ConvergenceWarning

import axonal as ax
from tests.contract.case import blobs


def test_signatures_are_readable():
    assert str(inspect.signature(ax.SOM)).startswith("(shape=None, *, max_iter=")


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(ConvergenceWarning) as caught:
        ax.MLPClassifier(max_iter=1).fit(*blobs(30))
    assert caught[0].filename == __file__
