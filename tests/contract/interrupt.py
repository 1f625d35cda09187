"""Ctrl-C, at a known point of a computation."""

import gc
import signal
from contextlib import contextmanager

import pytest


@contextmanager
def ctrl_c_after(seconds):
    """The block must end in ``KeyboardInterrupt``, once this process has computed for so long."""
    # Python discards an exception in a finaliser or in a callback of the collector, and Hypothesis
    # installs one of those. So nothing is collected meanwhile, and a lost signal is sent again.
    gc.disable()
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 20)
            yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
        gc.enable()
