"""Importing a user's code from `module:name` or `file.py:name`, so that one run cannot affect another."""

import importlib
import importlib.util
import re
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, reduce
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from kenyon.data.errors import UserError, unknown_name

_CODE_REFERENCE = re.compile(r"(.+\.py|[^\W\d][\w.]*):[^\W\d][\w.]*", re.DOTALL)


@dataclass
class Sources:
    """The user's files as they were when first read. Every seed runs these, on whichever machine."""

    texts: dict[Path, bytes] = field(default_factory=dict)
    # The file behind each module's name, and behind each `file.py` as the user wrote it.
    paths: dict[str, Path] = field(default_factory=dict)
    folders: list[Path] = field(default_factory=list)  # where an agent's neighbours are looked for

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Inside, imports get fresh modules made from these texts. None of them is left behind."""
        search_path, self._displaced = list(sys.path), dict[str, ModuleType]()
        sys.meta_path.insert(0, self)
        self._displace(list(self.paths))
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            sys.path[:] = search_path
            for name, module in list(sys.modules.items()):
                if name in self.paths or self._is_bare_folder(module):
                    del sys.modules[name]
            sys.modules.update(vars(self).pop("_displaced"))

    def look_in(self, folder: Path) -> None:
        if folder not in self.folders:
            self.folders.append(folder)
        if str(folder) not in sys.path:
            sys.path.append(str(folder))  # last, so that a stray file there cannot hide a library
        # Another version of the agent, in another folder, may have a neighbour of the same name.
        namesakes = {
            name
            for name, file in user_modules().items()
            if "." not in name
            and not file.is_relative_to(folder)
            and PathFinder.find_spec(name, [str(folder)])
        }
        self._displace([name for name in sys.modules if name.partition(".")[0] in namesakes - {"__main__"}])

    def read(self, name: str, path: Path) -> CodeType:
        path = self.paths.setdefault(name, path)
        if path not in self.texts:
            self.texts[path] = path.read_bytes()
        # Never from cached bytecode, which misses an edit made within a second of the last.
        return compile(self.texts[path], path, "exec", dont_inherit=True)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        file = self.paths.get(name) or self._own_file(name, path)
        if file is None:
            shipped = any(
                known.startswith(f"{name}.") for known in self.paths
            )  # in a folder that is not here
            return ModuleSpec(name, None, is_package=True) if shipped else None
        return importlib.util.spec_from_file_location(name, file, loader=_Loader(name, str(file)))

    def _own_file(self, name: str, path: Sequence[str] | None) -> Path | None:
        package = name.partition(".")[0]
        spec = PathFinder.find_spec(name, path or [str(folder) for folder in self.folders])
        if not spec or not isinstance(spec.loader, SourceFileLoader) or package in ("kenyon", "__main__"):
            return None
        file = Path(spec.loader.path)
        if path is None:
            usual = PathFinder.find_spec(name)
            hides_library = name in sys.stdlib_module_names or is_installed(
                Path((usual and usual.origin) or file)
            )
            return None if hides_library else file
        return file if any(map(file.is_relative_to, self.folders)) and not is_installed(file) else None

    def _displace(self, names: list[str]) -> None:
        for name in sys.modules.keys() & names:
            self._displaced.setdefault(name, sys.modules.pop(name))

    def _is_bare_folder(self, module: ModuleType) -> bool:
        """Whether it is a package without an `__init__.py` that holds some of these files."""
        spec = getattr(module, "__dict__", {}).get("__spec__")
        return bool(spec and not spec.origin and any(name.startswith(f"{spec.name}.") for name in self.paths))


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return _sources_in_use()[0].read(fullname, Path(self.path))


def names_code(value: object) -> bool:
    """Whether a setting has the form `module:name` or `file.py:name`."""
    return isinstance(value, str) and _CODE_REFERENCE.fullmatch(value) is not None


def load_object(target: str) -> object:
    """Import what `module:name` or `file.py:name` points to. A file is run afresh at each call."""
    if not (in_use := _sources_in_use()):
        with Sources().importing():
            return load_object(target)
    place, _, attribute = target.rpartition(":")
    shown = Path(place).name
    try:
        module = (_run_file if place.endswith(".py") else _import)(place, in_use[0])
    except UserError:
        raise
    except (Exception, SystemExit) as error:  # someone else's code can raise anything on import
        raise UserError(f"Importing {shown} failed: {type(error).__name__}: {error}") from error
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        own = [name for name, value in vars(module).items() if _defined_in(value, module)]
        raise UserError(f"{shown}: {unknown_name('name', attribute, own)}") from None


def user_modules() -> dict[str, Path]:
    """The file of each loaded module that is neither a library's nor kenyon's."""
    files = {
        name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())
    }
    return {
        name: Path(file)
        for name, file in files.items()
        if isinstance(file, str)
        and not file.startswith(_library_folders())
        and name.partition(".")[0] != "kenyon"
    }


def is_library(package: str) -> bool:
    """Whether a loaded top-level package is Python's own or an installed one."""
    file = getattr(sys.modules.get(package), "__file__", None)
    return package in sys.stdlib_module_names or (file is not None and is_installed(Path(file)))


def is_installed(file: Path) -> bool:
    return str(file).startswith(_library_folders())


@cache
def _library_folders() -> tuple[str, ...]:
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return tuple(str(Path(folder, "x"))[:-1] for folder in folders)  # each with its closing separator


def _sources_in_use() -> list[Sources]:
    return [finder for finder in sys.meta_path if isinstance(finder, Sources)]


def _import(name: str, sources: Sources) -> ModuleType:
    package = name.partition(".")[0]
    if package != "kenyon" and PathFinder.find_spec(package, [str(Path.cwd())]):
        sources.look_in(Path.cwd())
    return importlib.import_module(name)


def _run_file(place: str, sources: Sources) -> ModuleType:
    if place not in sources.paths and not Path(place).expanduser().is_file():
        raise UserError(f"There is no file {place}.")
    path = sources.paths.setdefault(place, Path(place).expanduser().resolve())
    sources.look_in(path.parent)
    # Under its own name where that is free, so that a pool of processes that the agent starts can import it.
    spec = path.stem.isidentifier() and path.stem not in sys.modules and sources.find_spec(path.stem, None)
    is_free = spec and spec.origin == str(path)
    module = ModuleType(path.stem if is_free else f"_kenyon_file_{list(sources.paths).index(place)}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    exec(sources.read(module.__name__, path), vars(module))
    return module


def _defined_in(value: object, module: ModuleType) -> bool:
    return callable(value) and getattr(value, "__module__", None) == module.__name__
