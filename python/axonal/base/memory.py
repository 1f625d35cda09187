"""Refuse a job that cannot fit, before the operating system kills it."""

import contextlib
import math
import resource
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import DTypeLike

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By the controllers that a membership names: none in version 2 of control groups.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def memory_limit() -> int:
    """Bytes that a job may use: the least of RAM, the address space left and any cgroup's limit."""
    limits = [psutil.virtual_memory().total, *_group_limits()]
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(max(address_space - psutil.Process().memory_info().vms, 0))
    return min(limits)


def _group_limits() -> Iterator[int]:
    """A container's limit is at the root that it sees; those of Slurm and systemd lie below."""
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers in _LIMIT_FILES:
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                with contextlib.suppress(OSError, ValueError):  # absent, or "max"
                    file = _GROUPS / controllers / folder / _LIMIT_FILES[controllers]
                    yield int(file.read_text())


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Raise ``MemoryError`` if ``what`` needs more than there is. ``remedy`` is a sentence."""
    if n_bytes > 2**26 and n_bytes > (limit := memory_limit()):
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB, and this process can use "
            f"{limit / 1e9:,.1f} GB. {remedy}"
        )


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An empty array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + size].view(dtype).reshape(shape)
