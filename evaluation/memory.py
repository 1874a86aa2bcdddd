"""Weighing what an agent holds, without taking its word."""

import array
import builtins
import ctypes
import dis
import gc
import inspect
import io
import logging
import math
import mmap
import sqlite3
import sys
import threading
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple, cast

import numpy as np

from kenyon.agents.loading import is_library
from kenyon.agents.reachable import reachable
from kenyon.envs.classes.stream import LazySamples

NUMBER_BYTES = 8
# A dictionary's short text keys are names, like those of attributes, and weigh nothing.
LONGEST_NAME = 64

# These lead to the whole interpreter, not to anything that an agent learned.
_DEAD_ENDS = (ModuleType, CodeType, FrameType, logging.Logger, io.TextIOBase, threading.Thread, np.dtype)
_BUFFERS: Any = (bytes, bytearray, array.array, mmap.mmap, ctypes.Array)
# Their compiled objects hold nothing beyond the arrays and tensors that are counted anyway.
_TRANSPARENT = ("numpy", "torch", "pandas")
_IMMUTABLE_TYPE = 1 << 8  # the flag of most classes that are written in C


def weigh(holder: object) -> dict[str, int]:
    """Bytes reachable from `holder`, by attribute, key or index.

    Arrays and tensors count their whole buffer, once; a number counts 8 bytes and text its length.
    Python's own bookkeeping counts nothing. Closures are followed, and so are the class attributes and
    globals of code that is not a library's. A compiled object counts what it would pickle.
    """
    return Weighing(holder).totals()


class Snapshot(NamedTuple):
    size: int
    checksum: int  # of every array's values
    floats: float  # the sum of Python's own, among which timers are common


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


class Weighing:
    """One walk over all that `holder` reaches. `unweighable` names what it could not look into."""

    def __init__(self, holder: object, without: Iterable[object] = ()) -> None:
        self.unweighable: dict[str, str] = {}
        # An agent's own package is no library, even when it is installed.
        self._package = type(holder).__module__.partition(".")[0] if hasattr(holder, "learn") else None
        self._seen = {id(item): item for item in (holder, getattr(holder, "__dict__", None), *without)}
        self._loose: Counter[str] = Counter()
        self._spans: list[tuple[int, int, str]] = []
        self._arrays: list[Any] = []
        self._floats = 0.0
        self._torch: Any = sys.modules.get("torch")
        for self._name, part in _named_parts(holder):
            self._walk([part])
        if not isinstance(holder, tuple | list):
            # What the holder reaches besides its named parts, whose numbers are already counted.
            self._name = "state" if hasattr(holder, "dtype") else "(class and globals)"
            self._walk([part for part in self._open(holder) if _scalar_bytes(part) is None])

    def totals(self) -> dict[str, int]:
        """Memory that two arrays share goes to the one that starts first, then to the longer."""
        totals, covered = self._loose.copy(), 0
        for start, end, name in sorted(self._spans, key=lambda span: (span[0], -span[1])):
            totals[name] += max(0, end - max(start, covered))
            covered = max(covered, end)
        return {name: size for name, size in totals.most_common() if size}

    def snapshot(self, with_checksum: bool = True) -> Snapshot:
        """Enough to tell whether the holder has changed. A lone integer is a counter, and is left out."""
        checksum = 0
        for values in self._arrays if with_checksum else ():
            if not isinstance(values, np.ndarray):
                is_float, values = values.is_floating_point(), values.detach().resolve_conj().cpu()
                values = (values.float() if is_float and values.element_size() < 4 else values).numpy()
            if values.size > 1 or values.dtype.kind == "f":
                checksum += zlib.crc32(values.ravel("K").view(np.uint8).data)
        return Snapshot(sum(self.totals().values()), checksum, self._floats)

    def _walk(self, roots: list[object]) -> None:
        for _ in reachable(self._objects(roots), lambda item: self._objects(self._open(item)), self._seen):
            pass

    def _objects(self, items: Iterable[object]) -> Iterator[object]:
        """Count the numbers among `items`, each time that one is held, and give the rest."""
        for item in items:
            if (size := _scalar_bytes(item)) is None:
                yield item
            else:
                self._loose[self._name] += size
                self._floats += item if isinstance(item, float) and math.isfinite(item) else 0

    def _open(self, item: Any) -> Iterable[object]:
        """Count what `item` holds itself, and give what it refers to."""
        if not hasattr(item, "__class__"):  # a proxy, on which isinstance can raise
            return gc.get_referents(item)
        if isinstance(item, np.ndarray):
            return self._open_array(item)
        if self._torch and isinstance(item, self._torch.Tensor):
            return self._open_tensor(item)
        if isinstance(item, str):
            self._loose[self._name] += len(item)
        elif isinstance(item, LazySamples):  # to keep an experience is to keep its images
            self._loose[self._name] += item.nbytes
        elif isinstance(item, _BUFFERS):
            self._open_array(np.frombuffer(item, np.uint8))
        elif isinstance(item, io.BytesIO):
            self._loose[self._name] += sys.getsizeof(item)
        elif type(item) in (list, tuple) and set(map(type, item)) == {float}:
            self._loose[self._name] += NUMBER_BYTES * len(item)
            self._floats += sum(filter(math.isfinite, item))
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
        elif self._torch and isinstance(item, self._torch.jit.ScriptModule):
            return [*item.parameters(), *item.buffers()]
        elif str(type(item).__module__).startswith("numba.typed"):
            return item.items() if hasattr(item, "items") else item
        elif _is_compiled(item) and not hasattr(item, "__name__"):  # a compiled function has a name
            return self._open_compiled(item)
        elif not isinstance(item, _DEAD_ENDS) and not str(type(item).__module__).startswith("numba."):
            return gc.get_referents(item)
        return ()

    def _open_compiled(self, item: Any) -> Iterable[object]:
        """An object such as a search tree hides its memory, but shows what it would need to be copied."""
        with suppress(TypeError, ValueError, BufferError):
            return [np.asarray(memoryview(item))]
        try:
            _, *state = item.__reduce_ex__(4)
        except Exception:  # each library refuses in its own way
            self.unweighable.setdefault(self._name, type(item).__name__)
            return gc.get_referents(item)
        return [list(part) if isinstance(part, Iterator) else part for part in state]

    def _open_array(self, values: np.ndarray) -> Iterable[object]:
        if isinstance(values.base, np.ndarray):
            return [values.base]
        if values.dtype.hasobject:
            return values.ravel().tolist()
        if values.size:
            self._spans.append((*np.lib.array_utils.byte_bounds(values), self._name))
            self._arrays.append(values)
        return [] if _is_compiled(getattr(values.base, "obj", values.base)) else [values.base]

    def _open_tensor(self, tensor: Any) -> Iterable[object]:
        if isinstance(tensor, self._torch.nn.parameter.UninitializedTensorMixin):
            return ()
        if tensor.layout != self._torch.strided:
            entries = tensor.to_sparse_coo()
            return [entries._indices(), entries._values()]
        storage = tensor.untyped_storage()
        self._spans.append((storage.data_ptr(), storage.data_ptr() + storage.nbytes(), self._name))
        self._arrays += [tensor] * (not tensor.is_quantized and not tensor.is_meta)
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


def _is_compiled(item: object) -> bool:
    return _is_compiled_class(cast(Any, type(item)))


@lru_cache(maxsize=4096)
def _is_compiled_class(cls: Any) -> bool:
    """Whether its instances are laid out by compiled code that can hold memory out of Python's sight."""
    for base in cls.__mro__:
        package, name = str(base.__module__).partition(".")[0], base.__name__
        if package in _TRANSPARENT:
            return False
        # Some binding tools leave their classes in "builtins", where Python's own hidden ones are lower-case.
        stray = package == "builtins" and name[:1].isupper() and not hasattr(builtins, name)
        foreign = (stray and not name.endswith(("Type", "Capsule"))) or package not in sys.stdlib_module_names
        in_c = base.__flags__ & _IMMUTABLE_TYPE or isinstance(vars(base).get("__new__"), BuiltinFunctionType)
        if (foreign and in_c) or base is sqlite3.Connection:
            return True
    return False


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
