"""How every numba kernel is compiled and spread over cores."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numba

# No "nnan" or "ninf": a NaN must survive to be reported.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).digest()


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, cached on disk wherever something is writable."""
    options: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # numba found no writable folder
        return numba.njit(**options)(function)
    # numba watches only the function's own file, though it compiles in helpers and constants from the others.
    compiled._cache._cache_file._source_stamp = _SOURCES
    return compiled


def cores() -> int:
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def in_threads(work: Callable[[int, int], object], count: int, threads: int) -> None:
    """Call `work(start, stop)` on slices of `range(count)` at once.

    Plain threads stand in for numba's own pool, which resets torch's thread count and aborts after a fork.
    """
    threads = min(threads, count)
    if threads <= 1:
        work(0, count)
        return
    edges = [count * part // threads for part in range(threads + 1)]
    with ThreadPoolExecutor(threads - 1) as pool:
        others = pool.map(work, edges[1:-1], edges[2:])
        work(0, edges[1])
        list(others)
