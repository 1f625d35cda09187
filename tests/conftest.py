import os
import sys

import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from axonal import _core

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.register_profile("thorough", max_examples=500, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _one_thread_a_worker():
    """Parallel test workers would fight over cores. Tests of threading set their own counts."""
    with threadpool_limits(1 if "PYTEST_XDIST_WORKER" in os.environ else None):
        yield


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(params=_core.supported_targets())
def target(request):
    """Runs a test on each instruction set of this machine."""
    before = _core.active_target()
    _core.select_target(request.param)
    yield request.param
    _core.select_target(before)


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)
