"""The one way in which kernels are compiled."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event

from steelyard import progress

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile with Numba on first use, cache on disk, and release the interpreter lock."""
    return _compile(function)


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they vectorise. NaN keeps its meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def _compile(function: Function, **options: Any) -> Function:
    # Numba names cache files after the function, and notices changes only in its own file. A
    # kernel also holds its neighbours' constants and types, so their state goes in the name.
    function.__qualname__ += "_" + _fingerprint(Path(function.__code__.co_filename).parent)
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # Numba found no folder that it may write to
        _CompileAnnouncer.outlook = "To keep the result, set NUMBA_CACHE_DIR to a writable folder."
        return numba.njit(**_OPTIONS, **options)(function)


@cache
def _fingerprint(folder: Path) -> str:
    times = sorted(source.stat().st_mtime_ns for source in folder.glob("*.py"))
    return f"{zlib.crc32(str(times).encode()):08x}"


class _CompileAnnouncer(event.Listener):
    outlook = "This happens only on first use."

    def on_start(self, started: event.Event) -> None:
        progress.announce(f"Compiling for this machine. {self.outlook}")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileAnnouncer())
