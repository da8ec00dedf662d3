"""Kernels lie all over the package, and must still be warmed and cached as one."""

import importlib
import inspect
import os
import pkgutil
import subprocess
import sys
from functools import partial
from textwrap import dedent

import somfuse
from somfuse import kernels
from somfuse.kernels import compiling
from tests.core.tables import as_table, blobs, fitted


def test_warm_compiles_every_kernel_and_imports_no_optional_package():
    for module in pkgutil.walk_packages(somfuse.__path__, "somfuse."):
        importlib.import_module(module.name)
    code = (
        "import sys; from somfuse import kernels; kernels.warm(); "
        "print(sum(each.compiled.cache_info().currsize for each in kernels.KERNELS), "
        "*{'matplotlib', 'onnx', 'sklearn'} & set(sys.modules))"
    )
    ours = [each for each in compiling.KERNELS if each.module.startswith("somfuse.")]
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [str(len(ours))]


def test_a_projection_needs_only_the_kernels_that_a_service_waits_for(tmp_path):
    rows, groups = blobs([200, 200])
    model = fitted(as_table(rows, label=groups, y=rows[:, 0]), columns={"target": "y"})
    (tmp_path / "map.json").write_bytes(somfuse.to_json(model))
    code = dedent("""
        import sys, pathlib, numpy, somfuse
        from somfuse import kernels
        from somfuse.prediction.projection import INCLUDES

        model = somfuse.from_json(pathlib.Path(sys.argv[1]).read_bytes())
        somfuse.project(model, numpy.where(numpy.eye(model.encoding.width), numpy.nan, 1), INCLUDES)
        print(*{each.module for each in kernels.KERNELS if each.compiled.cache_info().currsize})
    """)
    used = subprocess.check_output([sys.executable, "-c", code, tmp_path / "map.json"], text=True).split()
    assert used and all(module.startswith(kernels.FOR_PROJECTION) for module in used)


def test_inlined_pieces_are_shared_only_from_the_package_that_the_cache_key_covers():
    for module in pkgutil.walk_packages(somfuse.__path__, "somfuse."):
        for piece in vars(importlib.import_module(module.name)).values():
            if inspect.isfunction(function := getattr(piece, "py_func", None)):
                assert function.__module__ == module.name or function.__module__.startswith("somfuse.kernels.")


def test_a_second_process_compiles_from_the_far_end_and_only_a_first_run_shows_progress(tmp_path):
    code = dedent("""
        import sys, time, pathlib
        from somfuse import kernels
        from somfuse._util import threads

        def wait_for_both(done):
            while done and len(list(pathlib.Path(sys.argv[1]).rglob("*.nbc"))) < 2:
                time.sleep(0.05)
            print(done)

        *_, far = everything = kernels.find_all()
        kernels.find_all = lambda *_: [next(each for each in everything if each.module.endswith("metrics")), far]
        threads.set_count(2)
        kernels.warm(wait_for_both)
        print("compiled here:", len(far.compiled().stats.cache_misses))
    """)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    run = partial(subprocess.check_output, [sys.executable, "-c", code, tmp_path], env=environment, timeout=200)
    assert run().splitlines() == [b"0", b"0.5", b"1.0", b"compiled here: 0"]
    assert run().splitlines() == [b"compiled here: 0"]
