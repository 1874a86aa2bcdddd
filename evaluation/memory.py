"""Weighing what an agent holds, without taking its word."""

import array
import dis
import gc
import inspect
import io
import logging
import mmap
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from kenyon.evaluation.running.source import is_library

NUMBER_BYTES = 8
# A dictionary's short text keys are names, like those of attributes, and weigh nothing.
LONGEST_NAME = 64

# These lead to the whole interpreter, not to anything that an agent learned.
_DEAD_ENDS = (ModuleType, CodeType, FrameType, logging.Logger, io.TextIOBase, threading.Thread, np.dtype)
_BUFFERS = (bytes, bytearray, array.array, mmap.mmap)


def weigh(holder: object) -> dict[str, int]:
    """Bytes reachable from `holder`, by attribute, key or index.

    Arrays and tensors count their whole buffer, once; a number counts 8 bytes and text its length.
    Python's own bookkeeping counts nothing. Closures are followed, and so are the class attributes and
    globals of code that is not a library's.
    """
    return _walked(holder).totals()


def arrays_in(holder: object) -> list[np.ndarray]:
    """Every dense array and tensor that `weigh` finds, in the order that it finds them."""
    return _walked(holder).arrays()


def _walked(holder: object) -> "_Scale":
    scale = _Scale(holder)
    for name, part in _named_parts(holder):
        scale.add(name, [part])
    if not isinstance(holder, tuple | list):
        scale.add_rest("state" if hasattr(holder, "dtype") else "(class and globals)")
    return scale


def _named_parts(holder: object) -> Iterable[tuple[str, object]]:
    if isinstance(holder, dict):
        return [(str(key), value) for key, value in holder.items()]
    if isinstance(holder, tuple | list):
        return [(str(index), value) for index, value in enumerate(holder)]
    slots = [
        name
        for base in type(holder).__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if inspect.ismemberdescriptor(member)
    ]
    parts = {name: getattr(holder, name, None) for name in slots} | getattr(holder, "__dict__", {})
    for name in ("_parameters", "_buffers", "_modules"):  # where a torch module keeps its attributes
        if isinstance(inner := parts.get(name), dict):
            del parts[name]
            parts |= inner
    return parts.items()


class _Scale:
    def __init__(self, holder: object) -> None:
        self._holder = holder
        # An agent's own package is no library, even when it is installed.
        self._package = type(holder).__module__.partition(".")[0] if hasattr(holder, "learn") else None
        # Holding each object keeps its id from being reused.
        self._seen = {id(item): item for item in (holder, getattr(holder, "__dict__", None))}
        self._loose: Counter[str] = Counter()
        self._spans: list[tuple[int, int, str]] = []
        self._tensor: Any = getattr(sys.modules.get("torch"), "Tensor", ())
        self._name = ""

    def add(self, name: str, pending: list[object]) -> None:
        self._name = name
        while pending:
            item = pending.pop()
            if (size := _scalar_bytes(item)) is not None:
                self._loose[name] += size
            elif id(item) not in self._seen:
                self._seen[id(item)] = item
                pending.extend(self._open(item))

    def add_rest(self, name: str) -> None:
        """What the holder reaches besides its named parts, whose numbers are already counted."""
        self._name = name
        self.add(name, [part for part in self._open(self._holder) if _scalar_bytes(part) is None])

    def totals(self) -> dict[str, int]:
        """Memory that two arrays share goes to the one that starts first, then to the longer."""
        totals, covered = self._loose.copy(), 0
        for start, end, name in sorted(self._spans, key=lambda span: (span[0], -span[1])):
            totals[name] += max(0, end - max(start, covered))
            covered = max(covered, end)
        return {name: size for name, size in totals.most_common() if size}

    def arrays(self) -> list[np.ndarray]:
        found = []
        for item in self._seen.values():
            if isinstance(item, self._tensor) and item.layout == sys.modules["torch"].strided:
                found.append(item.detach().cpu().double().numpy())
            elif isinstance(item, np.ndarray) and not item.dtype.hasobject:
                found.append(item)
        return found

    def _open(self, item: Any) -> Iterable[object]:
        """Count what `item` holds itself, and give what it refers to."""
        if isinstance(item, np.ndarray):
            return self._open_array(item)
        if isinstance(item, self._tensor):
            return self._open_tensor(item)
        if isinstance(item, str):
            self._loose[self._name] += len(item)
        elif isinstance(item, _BUFFERS):
            self._open_array(np.frombuffer(item, np.uint8))
        elif isinstance(item, io.BytesIO):
            self._loose[self._name] += sys.getsizeof(item)
        elif type(item) in (list, tuple) and set(map(type, item)) == {float}:
            self._loose[self._name] += NUMBER_BYTES * len(item)
        elif isinstance(item, dict):
            keys = [key for key in item if not (isinstance(key, str) and len(key) <= LONGEST_NAME)]
            return [
                *keys,
                *dict.values(item),
                getattr(item, "__dict__", None) if type(item) is not dict else None,
            ]
        elif isinstance(item, type):
            return self._open_class(item)
        elif isinstance(item, FunctionType):
            return self._open_function(item)
        elif not isinstance(item, _DEAD_ENDS) and not type(item).__module__.startswith("numba."):
            return gc.get_referents(item)
        return ()

    def _open_array(self, values: np.ndarray) -> Iterable[object]:
        if isinstance(values.base, np.ndarray):
            return [values.base]
        if values.dtype.hasobject:
            return values.ravel().tolist()
        if values.size:
            self._spans.append((*np.lib.array_utils.byte_bounds(values), self._name))
        return [values.base]

    def _open_tensor(self, tensor: Any) -> Iterable[object]:
        if tensor.layout != sys.modules["torch"].strided:
            entries = tensor.to_sparse_coo()
            return [entries._indices(), entries._values()]
        storage = tensor.untyped_storage()
        self._spans.append((storage.data_ptr(), storage.data_ptr() + storage.nbytes(), self._name))
        return [tensor.grad if tensor.is_leaf else None, vars(tensor)]

    def _open_class(self, cls: type) -> Iterator[object]:
        for base in cls.__mro__:
            if self._is_own(base.__module__):
                for name, value in vars(base).items():
                    if (inspect.isfunction(value) or not name.startswith("__")) and name != "_abc_impl":
                        yield value

    def _open_function(self, function: FunctionType) -> Iterator[object]:
        yield from function.__closure__ or ()
        if not self._is_own(function.__globals__.get("__name__", "")):
            return
        yield from (function.__defaults__, function.__kwdefaults__, vars(function))
        global_names, all_names = _names_used(function.__code__)
        for value in map(function.__globals__.get, global_names):
            if isinstance(value, ModuleType) and self._is_own(value.__name__):
                yield from (vars(value).get(name) for name in all_names)
            elif _scalar_bytes(value) is None or sys.getsizeof(value) > LONGEST_NAME:
                yield value

    def _is_own(self, module: str) -> bool:
        package = module.partition(".")[0]
        return package not in ("kenyon", "builtins") and (package == self._package or not is_library(package))


def _scalar_bytes(item: object) -> int | None:
    if item is None:
        return 0
    if isinstance(item, bool):
        return 1
    if isinstance(item, int):
        return max(NUMBER_BYTES, item.bit_length() // 8)
    if isinstance(item, np.generic):
        return item.nbytes
    if isinstance(item, float | complex):
        return NUMBER_BYTES * (1 + isinstance(item, complex))
    return None


@lru_cache(maxsize=4096)
def _names_used(code: CodeType) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The globals that the code reads, and every name in it, nested functions included."""
    global_names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    all_names = set(code.co_names)
    for inner in filter(inspect.iscode, code.co_consts):
        inner_globals, inner_names = _names_used(inner)
        global_names.update(inner_globals)
        all_names.update(inner_names)
    return tuple(sorted(global_names)), tuple(sorted(all_names))
