"""The one pool of threads. Work is cut up without regard to their number, so results never depend on it."""

import contextlib
import math
import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

from threadpoolctl import ThreadpoolController

from somfuse._util import cgroups

Item = TypeVar("Item")
Result = TypeVar("Result")
Other = TypeVar("Other")
_MOST_STREAMED = 4
_SIGNAL_SECONDS = 0.2
_VALUES_AT_ONCE, _FEWEST_ROWS_AT_ONCE = 1 << 21, 4096


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that this process may run on, within its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        for quota, period in cgroups.read_limits("cpu", *files, root=root):
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores


_count = usable_cores()


def count() -> int:
    return _count


def set_count(threads: int | None) -> None:
    """Use this many threads from now on; None stands for all the usable cores."""
    global _count
    _count = threads or usable_cores()


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads - 1, thread_name_prefix="somfuse")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


class _Call(Generic[Item, Result]):
    """A call of `each`, whose items any thread may take."""

    def __init__(self, function: Callable[[Item], Result], items: list[Item]) -> None:
        self.waiting = deque((index, partial(function, item)) for index, item in enumerate(items))
        self.results: dict[int, Result] = {}
        self.failure: BaseException | None = None
        self.outer = _current.get()
        self.news = SimpleQueue["_Call | None"]()
        """None for each item that has ended, and each call that its items make."""

    def work(self) -> None:
        token = _current.set(self)
        try:
            while True:
                self._run(*self.waiting.popleft())
                self.news.put(None)
        except IndexError:  # no item is left
            pass
        finally:
            _current.reset(token)

    def finish(self, items: int) -> None:
        """Works until so many items have ended. Ctrl-C ends the wait at once, and counts as a failure."""
        try:
            self.work()
            while items:
                with contextlib.suppress(Empty):  # once polars is imported, no signal ends a wait
                    if inner := self.news.get(timeout=_SIGNAL_SECONDS):
                        inner.work()
                    else:
                        items -= 1
        except BaseException as failure:
            self.failure = failure
            raise

    def _run(self, index: int, task: Callable[[], Result]) -> None:
        try:
            if self.failure is None:
                self.results[index] = task()
        except BaseException as failure:
            self.failure = self.failure or failure


_current = ContextVar[_Call | None]("current", default=None)


def _enclosing_calls() -> Iterator[_Call]:
    call = _current.get()
    while call:
        yield call
        call = call.outer


def each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order.

    The caller works through the items itself, joined by whichever threads are free. So calls can nest, and a short
    call never queues behind a long one. While it waits for the last items, it helps with the calls that they make.
    Once an item has failed, those under way stop at their next call.
    """
    for outer in _enclosing_calls():
        if outer.failure:
            raise outer.failure
    items, threads = list(items), _count
    if min(threads, len(items)) <= 1:
        return [function(item) for item in items]
    call = _Call(function, items)
    helpers = [_pool(threads).submit(call.work) for _ in range(min(threads, len(items)) - 1)]
    for outer in _enclosing_calls():
        outer.news.put(call)
    call.finish(len(items))
    for helper in helpers:
        helper.cancel()
    # The call may stay in the queues of busy threads, and must keep nothing alive there.
    failure, results, call.failure, call.results = call.failure, call.results, None, {}
    if failure:
        raise failure
    return [results[index] for index in range(len(items))]


def both(first: Callable[[], Result], second: Callable[[], Other]) -> tuple[Result, Other]:
    """What two functions give, run side by side."""
    tasks: list[Callable[[], Any]] = [first, second]
    one, other = each(operator.call, tasks)
    return one, other


def prefetch(items: Iterable[Item]) -> Generator[Item]:
    """The items, none of them None. A thread of its own makes each while the one before it is in use."""
    remaining = iter(items)
    with ThreadPoolExecutor(1) as maker:
        item = next(remaining, None)
        while item is not None:
            following = maker.submit(next, remaining, None)
            yield item
            item = following.result()


def stream(function: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
    """As `each`, for items that are too large to hold together. A few are under way at a time."""
    coming: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(at_once := min(_count, _MOST_STREAMED)) as makers:
        for item in items:
            coming.append(makers.submit(function, item))
            if len(coming) > at_once:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


def slices(total: int, size: int) -> list[slice]:
    """`range(total)` in pieces of `size`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def row_slices(rows: int, width: int) -> list[slice]:
    """The rows of a table in pieces that take a few megabytes each, so that buffers do not grow with the table."""
    return slices(rows, max(_VALUES_AT_ONCE // width, _FEWEST_ROWS_AT_ONCE))


_blas_lock = threading.Lock()
_blas_limit = contextlib.ExitStack()
_blas_users = 0


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (it brings a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController()


@contextlib.contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on the calling thread: its own threads would fight the pool, and their number changes its sums."""
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_blas().limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()
