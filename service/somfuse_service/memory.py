"""How much memory a process has, and how its jobs share it."""

import contextlib
import ctypes
import gc
import os
import resource
import threading
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

_LIBC, _M_ARENA_MAX = ctypes.CDLL(None), -8
_TIDY_SECONDS, _BUSY_PAGE_FAULTS = 10, 2_000


def usable_memory(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The machine's memory in bytes, within this container's limit."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):  # no such cgroup version, or a limit of "max"
            memory = min(memory, int((cgroup / name).read_text()))
    return memory


def share_heaps(count: int) -> None:
    """glibc gives nearly every thread a heap of its own, and never trims the end of one. Call before any starts."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.mallopt(_M_ARENA_MAX, count)


def release() -> None:
    """Return freed memory to the system. The allocators would keep the most that they ever had."""
    gc.collect()
    pa.default_memory_pool().release_unused()
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)


def release_after_busy_spells(until: threading.Event) -> None:
    faults = 0
    while not until.wait(_TIDY_SECONDS):
        before, faults = faults, resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        if faults - before > _BUSY_PAGE_FAULTS:
            release()


class Budget:
    def __init__(self, total: int) -> None:
        self.total = self._free = total
        self._freed = threading.Condition()

    @contextlib.contextmanager
    def reserve(self, wanted: int, seconds: float) -> Iterator[bool]:
        """Whether this much came free in time. Asking for all of it, or more, is asking to be alone."""
        wanted = min(max(wanted, 1), self.total)
        with self._freed:
            taken = wanted if self._freed.wait_for(lambda: self._free >= wanted, seconds) else 0
            self._free -= taken
        try:
            yield taken > 0
        finally:
            with self._freed:
                self._free += taken
                self._freed.notify_all()
