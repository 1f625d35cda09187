"""Warnings that point at the user's line, however deep they arise."""

import os
import sys
import warnings

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# What stands between a user's call and a method: ``set_output``'s wrapper, and context managers.
_WRAPPERS = frozenset({"sklearn.utils._set_output", "contextlib"})


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = sys._getframe(), 1
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_PACKAGE)
        or frame.f_globals.get("__name__") in _WRAPPERS
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
