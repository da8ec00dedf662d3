import signal
import threading
import time
import weakref

import numpy as np
import polars  # noqa: F401 (its handler of SIGINT resumes a wait that the signal would end)
import pytest
from threadpoolctl import threadpool_info

from somfuse._util import threads


@pytest.fixture
def three_threads():
    before = threads.count()
    threads.set_count(3)
    yield
    threads.set_count(before)


@pytest.mark.usefixtures("three_threads")
class TestEach:
    def test_it_uses_every_thread(self):
        meeting = threading.Barrier(3, timeout=20)
        assert sorted(threads.each(lambda _: meeting.wait(), range(3))) == [0, 1, 2]

    def test_nested_calls_keep_their_order(self):
        products = threads.each(lambda a: threads.each(lambda b: a * b, range(9)), range(9))
        assert products == [[a * b for b in range(9)] for a in range(9)]

    def test_a_caller_that_has_run_out_of_items_helps_with_the_calls_of_the_others(self):
        outer, inner = (threading.Barrier(3, timeout=20) for _ in range(2))

        def one_of_three(_):
            return threads.each(lambda _: inner.wait(), range(3)) if outer.wait() == 2 else []

        for _ in range(10):
            assert sorted(max(threads.each(one_of_three, range(3)))) == [0, 1, 2]

    def test_a_failure_on_another_thread_reaches_the_caller(self):
        meeting, caller = threading.Barrier(2, timeout=20), threading.current_thread()

        def fail_elsewhere(_):
            meeting.wait()
            if threading.current_thread() is not caller:
                raise KeyError("elsewhere")

        with pytest.raises(KeyError, match="elsewhere"):
            threads.each(fail_elsewhere, range(2))

    @pytest.mark.parametrize("while_waiting", [False, True])
    def test_ctrl_c_stops_the_items_that_are_under_way(self, while_waiting):
        meeting, caller, stopped = threading.Barrier(2, timeout=20), threading.current_thread(), threading.Event()

        def work(_):
            meeting.wait()
            if threading.current_thread() is caller:
                return None if while_waiting else signal.raise_signal(signal.SIGINT)
            try:
                for step in range(400):
                    if while_waiting and step == 5:
                        signal.pthread_kill(caller.ident, signal.SIGINT)
                    threads.each(time.sleep, [0.05])
            except KeyboardInterrupt:
                stopped.set()

        with pytest.raises(KeyboardInterrupt):
            threads.each(work, range(2))
        assert stopped.wait(20)
        assert threads.each(abs, [-1, -2]) == [1, 2]

    def test_a_short_call_does_not_wait_for_busy_threads(self):
        meeting = threading.Barrier(4, timeout=20)
        long = threading.Thread(target=threads.each, args=(lambda _: (meeting.wait(), meeting.wait()), range(3)))
        long.start()
        meeting.wait()
        assert threads.each(abs, [-1, -2]) == [1, 2]
        meeting.wait()
        long.join()


@pytest.mark.parametrize(
    ("files", "limited"),
    [
        ({"cpu.max": "50000 100000\n"}, True),
        ({"cpu.max": "max 100000\n"}, False),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, True),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, False),
    ],
)
def test_a_containers_cpu_quota_is_respected(tmp_path, monkeypatch, files, limited):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    for folder in ("proc/self", "sys/fs/cgroup/cpu"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text("1:cpu:/pod/box\n0::/pod/box\n")
    for name, text in files.items():
        (tmp_path / "sys/fs/cgroup" / name).write_text(text)
    assert threads.usable_cores(tmp_path) == (1 if limited else 8)


def test_blas_stays_serial_until_its_last_user_leaves():
    def blas_threads():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    with threads.serial_blas():
        pass  # its first use loads SciPy's BLAS
    before, first, second = blas_threads(), threads.serial_blas(), threads.serial_blas()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert 1 in blas_threads()
    assert blas_threads() == before


def test_a_stream_keeps_its_order_and_reads_only_a_few_ahead():
    items = iter(range(100))
    doubled = threads.stream(lambda item: 2 * item, items)
    assert [next(doubled), next(doubled)] == [0, 2]
    assert next(items) <= 6
    assert list(threads.stream(str, range(9))) == list("012345678")


def test_items_are_made_one_ahead_and_a_failure_reaches_their_user():
    made = []

    def items():
        for item in range(3):
            made.append(item)
            yield item
        raise ZeroDivisionError

    ahead = threads.prefetch(items())
    assert next(ahead) == 0
    ahead.close()
    assert made == [0, 1]
    used = []
    with pytest.raises(ZeroDivisionError):
        used.extend(threads.prefetch(items()))
    assert used == [0, 1, 2]


def test_a_call_that_found_the_pool_busy_leaves_nothing_in_its_queue():
    release, before = threading.Event(), threads.count()
    threads.set_count(2)
    threads._pool(2).submit(release.wait)
    try:
        given = np.zeros(3)
        made = threads.each(given.__add__, range(2))
        references = weakref.ref(given), weakref.ref(made[0])
        del given, made
        assert [reference() for reference in references] == [None, None]
    finally:
        release.set()
        threads.set_count(before)
