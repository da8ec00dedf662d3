"""The numba code that many modules share. A kernel with one caller lies beside that caller.

Plain functions check and arrange, and kernels only loop over arrays.
"""

import importlib
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from numba.core import event

from somfuse._util import threads
from somfuse._util.progress import Progress, unwatched
from somfuse.kernels.compiling import KERNELS, Kernel

FOR_PROJECTION = (
    *(f"somfuse.kernels.{module}" for module in ("coarse", "search", "sums", "tiles")),
    *("somfuse.prediction", "somfuse.preprocessing"),
)
_BACKWARDS = "import sys, somfuse.kernels as k\nfor each in reversed(k.find_all(*sys.argv[1:])): each.compiled()"


def find_all(*packages: str) -> list[Kernel]:
    """Every kernel in somfuse, or in these packages and modules, in the same order in every process."""
    package = Path(__file__).parent.parent
    for path in sorted(package.rglob("*.py")):
        if b"@kernel" in path.read_bytes().splitlines():
            importlib.import_module(".".join(path.relative_to(package.parent).with_suffix("").parts))
    wanted = (kernel for kernel in KERNELS if not packages or kernel.module.startswith(packages))
    return sorted(wanted, key=lambda kernel: kernel.module)


def warm(progress: Progress = unwatched, packages: tuple[str, ...] = ()) -> None:
    """Compile every kernel, or load it from the cache, so that no later call waits for one.

    `progress` is called only if there is something to compile.
    """
    kernels = find_all(*packages)
    with ExitStack() as cleanup:
        second = _SecondCompiler(cleanup, progress, packages)
        cleanup.enter_context(event.install_listener("numba:compile", second))
        for done, kernel in enumerate(kernels, 1):
            kernel.compiled()
            if second.is_needed:
                progress(done / len(kernels))


class _SecondCompiler(event.Listener):
    """numba compiles on one thread. So at the first miss, another process starts to fill the cache from the far end."""

    def __init__(self, cleanup: ExitStack, progress: Progress, packages: tuple[str, ...]) -> None:
        self._cleanup, self._progress, self._packages, self.is_needed = cleanup, progress, packages, False

    def on_start(self, _: event.Event) -> None:
        if self.is_needed:
            return
        self.is_needed = True
        self._progress(0)
        if threads.count() > 1:
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            # Any fault of its own is met again here, and reported once.
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BACKWARDS, *self._packages], env=environment, stderr=subprocess.DEVNULL
            )
            self._cleanup.enter_context(process)
            self._cleanup.callback(process.kill)

    def on_end(self, _: event.Event) -> None:
        pass
