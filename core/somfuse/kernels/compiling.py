"""How a Python function becomes a kernel. Its annotations are its one signature, so it is compiled just once."""

import contextlib
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_type_hints

import numpy as np
from numba import njit, types
from numba.extending import typeof_impl
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

# C-contiguous arrays, by element and number of dimensions. A kernel may write only to those named Out.
Singles1 = Annotated[NDArray[np.float32], types.Array(types.float32, 1, "C", readonly=True)]
Singles2 = Annotated[NDArray[np.float32], types.Array(types.float32, 2, "C", readonly=True)]
Singles3 = Annotated[NDArray[np.float32], types.Array(types.float32, 3, "C", readonly=True)]
Doubles1 = Annotated[NDArray[np.float64], types.Array(types.float64, 1, "C", readonly=True)]
Doubles2 = Annotated[NDArray[np.float64], types.Array(types.float64, 2, "C", readonly=True)]
Doubles3 = Annotated[NDArray[np.float64], types.Array(types.float64, 3, "C", readonly=True)]
Ints1 = Annotated[NDArray[np.int64], types.Array(types.int64, 1, "C", readonly=True)]
Ints2 = Annotated[NDArray[np.int64], types.Array(types.int64, 2, "C", readonly=True)]
OutSingles1 = Annotated[NDArray[np.float32], types.float32[::1]]
OutSingles2 = Annotated[NDArray[np.float32], types.float32[:, ::1]]
OutDoubles1 = Annotated[NDArray[np.float64], types.float64[::1]]
OutDoubles2 = Annotated[NDArray[np.float64], types.float64[:, ::1]]
OutInts1 = Annotated[NDArray[np.int64], types.int64[::1]]
OutInts2 = Annotated[NDArray[np.int64], types.int64[:, ::1]]
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}

# Sums may be reordered to vectorise. Full fastmath would assume that there is no NaN, which marks a missing value.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}

# numba watches only a kernel's own file, so the files of this package go into each cache entry's name. A kernel may
# therefore use functions and constants from its own module and from this package, and from nowhere else.
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))

KERNELS: list["Kernel"] = []


class Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.module = function.__module__
        self.compiled = cache(partial(_compile, function))
        function.__qualname__ += f"_{_SOURCES:x}"
        KERNELS.append(self)

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled()(*arguments)


def _compile(function: Callable[..., Any]) -> Any:
    hints = get_type_hints(function, include_extras=True)
    signature = tuple(_SCALARS.get(hint) or hint.__metadata__[0] for name, hint in hints.items() if name != "return")
    dispatcher = njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles afresh
        dispatcher.enable_caching()
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


@typeof_impl.register
def _as_called_by_another_kernel(called: Kernel, _: Any) -> Any:
    return types.Dispatcher(called.compiled())


def kernel(function: Function) -> Function:
    """Compile `function` on first use, cached and free of the GIL. It does not check bounds: its caller must."""
    return cast(Function, Kernel(function))


def inlined(function: Function) -> Function:
    """A piece of a kernel. It counts no references, which would cost more than its sums, so it may not allocate."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function))
