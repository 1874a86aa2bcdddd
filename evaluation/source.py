"""Which files an agent is built from, and their hash."""

import ast
import hashlib
import importlib.util
import inspect
import marshal
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

# Of kenyon's own modules, only these are part of an agent. The rest is the benchmark.
_AGENT_PACKAGES = ("kenyon.agents.", "kenyon.baselines.")
_NOT_AGENT_CODE = ("kenyon.agents.registry", "kenyon.agents.interface")
_CODE_REFERENCE = re.compile(r"(.+\.py|[^\W\d][\w.]*):[^\W\d][\w.]*", re.DOTALL)


@dataclass(frozen=True)
class Source:
    digest: str
    # False for a class made in a notebook or inside a function: files do not tell what it does.
    complete: bool
    imports_torch: bool


def names_code(value: object) -> bool:
    """Whether a setting has the form `module:name` or `file.py:name`."""
    return isinstance(value, str) and _CODE_REFERENCE.fullmatch(value) is not None


def agent_source(cls: type, settings: Iterable[object] = ()) -> Source:
    """Follow imports from the agent's classes, and from settings that name code, up to the libraries.

    The hash is of the syntax, so comments, docstrings and layout do not change it.
    """
    package = cls.__module__.partition(".")[0]
    pending = [(base.__module__, _file_of(base.__module__)) for base in cls.__mro__]
    pending = [(name, file) for name, file in pending if _is_agent_code(name, file, package)]
    for setting in filter(names_code, settings):
        place = str(setting).rpartition(":")[0]
        pending.append(("", Path(place)) if place.endswith(".py") else (place, _file_of(place)))

    texts: dict[Path, str] = {}
    imports_torch = False
    while pending:
        name, file = pending.pop()
        if file is None or file in texts or not file.is_file():
            continue
        if file.suffix != ".py":  # a compiled extension
            texts[file] = hashlib.sha256(file.read_bytes()).hexdigest()
            continue
        parent = name if file.stem == "__init__" else name.rpartition(".")[0]
        texts[file], imports = _parsed(file.read_bytes(), parent)
        for imported in imports:
            imports_torch |= imported.partition(".")[0] == "torch" and not name.startswith("kenyon.")
            if _is_agent_code(imported, found := _file_of(imported), package):
                pending.append((imported, found))

    complete = _file_of(cls.__module__) in texts and "<locals>" not in cls.__qualname__
    digest = hashlib.sha256("\0".join([cls.__qualname__, *sorted(texts.values())]).encode())
    if not complete:
        for method in filter(inspect.isfunction, vars(cls).values()):
            digest.update(marshal.dumps(method.__code__.replace(co_filename=""), 2))
    return Source(digest.hexdigest()[:16], complete, imports_torch)


@cache
def is_library(package: str) -> bool:
    """Whether a top-level package is Python's own or an installed one."""
    if package in sys.stdlib_module_names:
        return True
    file = _file_of(package)
    return file is not None and is_installed(file)


def is_installed(file: Path) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return any(file.is_relative_to(folder) for folder in folders)


def _is_agent_code(module: str, file: Path | None, package: str) -> bool:
    top = module.partition(".")[0]
    if top == "kenyon":
        return module.startswith(_AGENT_PACKAGES) and module not in _NOT_AGENT_CODE
    return file is not None and (top == package or not is_installed(file))


def _file_of(module: str) -> Path | None:
    """Where a module is, found without running it or its parents."""
    if module in sys.modules:
        file = getattr(sys.modules[module], "__file__", None)
        return Path(file) if file else None
    parent, _, child = module.rpartition(".")
    if not parent or parent in sys.modules:
        try:
            spec = importlib.util.find_spec(module)
        except (ImportError, ValueError):  # the parent is no package, or the name is empty
            return None
        return Path(spec.origin) if spec and spec.has_location and spec.origin else None
    parent_file = _file_of(parent)
    if parent_file is None or parent_file.stem != "__init__":
        return None
    candidates = (parent_file.parent / child / "__init__.py", parent_file.parent / f"{child}.py")
    return next(filter(Path.is_file, candidates), None)


@lru_cache(maxsize=256)
def _parsed(text: bytes, package: str) -> tuple[str, tuple[str, ...]]:
    tree = ast.parse(text)
    return _without_docstrings(tree), tuple(_imports(tree, package))


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    """Every module that the code may import, inside functions too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)


def _without_docstrings(tree: ast.Module) -> str:
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            node.body = node.body[1:] or [ast.Pass()]
    return ast.unparse(tree)
