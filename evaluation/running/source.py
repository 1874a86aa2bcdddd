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

_first_texts: dict[str, tuple[object, str]] = {}


@dataclass(frozen=True)
class Source:
    digest: str
    # False where files do not tell what the class does: it was made in a notebook or inside a function, or
    # one of its files was edited after it was imported.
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
    imports_torch = stale = False
    while pending:
        name, file = pending.pop()
        if file is None or file in texts or not file.is_file():
            continue
        parent = name if file.stem == "__init__" else name.rpartition(".")[0]
        texts[file], imports = _parsed(file.read_bytes(), parent)
        stale |= _edited_since_import(name, texts[file])
        for imported in imports:
            imports_torch |= imported.partition(".")[0] == "torch" and not name.startswith("kenyon.")
            if _is_agent_code(imported, found := _file_of(imported), package):
                pending.append((imported, found))

    current = getattr(sys.modules.get(cls.__module__), cls.__name__, None) is cls
    complete = current and not stale and _file_of(cls.__module__) in texts
    digest = hashlib.sha256("\0".join([cls.__qualname__, *sorted(texts.values())]).encode())
    if not complete:
        digest.update(b"as loaded")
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


def _edited_since_import(name: str, text: str) -> bool:
    """Whether the module had other text when it was first hashed. Reloading gives it a new spec."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if spec is None:
        return False
    if _first_texts.get(name, (None,))[0] is not spec:
        _first_texts[name] = spec, text
    return _first_texts[name][1] != text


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
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):  # a compiled extension, or a file whose import will say what is wrong
        return hashlib.sha256(text).hexdigest(), ()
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
