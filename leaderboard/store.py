"""Entries on disk: their file names, safe writing, and reading that trusts nothing."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kenyon.data.files import write_atomically
from kenyon.leaderboard.errors import EntryError, NewerEntryError
from kenyon.leaderboard.schema import FORMAT, Agent, Entry, Env
from kenyon.leaderboard.text import format_bytes, printable, shortened

PUBLISHED = Path(__file__).parent / "entries"
MAX_ENTRY_BYTES = 32_000_000


def file_name(words: list[str], identity: str) -> str:
    """The words, made safe for a path or a link, and then a hash that keeps different identities apart."""
    safe = [re.sub(r"[^A-Za-z0-9]+", "-", word)[:48].strip("-") or "x" for word in words]
    return "_".join([*safe, hashlib.sha256(identity.encode()).hexdigest()[:12]])


def entry_name(env: Env, agent: Agent) -> str:
    """Differs with the environment, the data, the agent's name and every setting."""
    identity = json.dumps([env.id, env.params, env.data, agent.name, agent.params], sort_keys=True)
    return file_name([env.id.rpartition("/")[2], agent.name], identity)


def entry_path(folder: Path, env: Env, agent: Agent) -> Path:
    return folder / f"{entry_name(env, agent)}.json"


def save_entry(entry: Entry, folder: Path) -> Path:
    """Writes the entry, unless its file already holds one with more seeds. Returns that file either way."""
    from filelock import FileLock  # slow to import, and readers never need it

    path = entry_path(folder, entry.env, entry.agent)
    data = (_laid_out(entry.model_dump(mode="json")) + "\n").encode()
    _check_size(path, len(data))
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if len(entry.seeds) >= _seeds_held(path):
            write_atomically(path, data)
    return path


def read_entry(path: Path) -> Entry:
    try:
        if not path.is_file():
            raise _refusal(path, "not a file" if path.exists() else "no such file")
        _check_size(path, path.stat().st_size)
        text = path.read_text(encoding="utf-8-sig")
        return Entry.model_validate_json(text)
    except OSError as error:
        raise _refusal(path, error.strerror or str(error)) from error
    except UnicodeDecodeError as error:
        raise _refusal(path, "not an entry: it is not UTF-8 text") from error
    except ValidationError as error:
        raise _explained(path, error) from error


def read_entries(folder: Path) -> tuple[list[Entry], list[str]]:
    """Every entry in and under the folder, and a line about each JSON file that was refused."""
    if not folder.is_dir():
        raise _refusal(folder, "not a folder" if folder.exists() else "no such folder")
    paths = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths += [Path(parent, n) for n in names if n.lower().endswith(".json") and not n.startswith(".")]
    entries, problems = [], []
    for path in sorted(paths):
        try:
            entries.append(read_entry(path))
        except EntryError as error:
            problems.append(str(error))
    return entries, problems


def _seeds_held(path: Path) -> int:
    try:
        return len(read_entry(path).seeds)
    except NewerEntryError:
        raise
    except EntryError:
        return 0


def _laid_out(value: Any, indent: str = "") -> str:
    """JSON with each list of plain values on one line, so that a matrix reads as a matrix."""
    inner = indent + " "
    if isinstance(value, dict) and value:
        lines = [f"{inner}{_laid_out(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        return "[\n" + ",\n".join(inner + _laid_out(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_ENTRY_BYTES:
        raise _refusal(path, f"too large: {format_bytes(size)}; the limit is {format_bytes(MAX_ENTRY_BYTES)}")


def _refusal(path: Path, cause: str) -> EntryError:
    return EntryError(printable(f"{path}: {cause}"))


def _explained(path: Path, error: ValidationError) -> EntryError:
    first = error.errors(include_url=False)[0]
    version = next((fault["input"] for fault in error.errors() if fault["loc"] == ("schema",)), None)
    if isinstance(version, int) and version > FORMAT:
        cause = f"schema {version} is newer than this version reads ({FORMAT}); upgrade kenyon"
        return NewerEntryError(*_refusal(path, cause).args)
    where = shortened(".".join(str(part) for part in first["loc"] if part not in ("classes", "scenes")), 80)
    cause = first["msg"].removeprefix("Value error, ")
    return _refusal(path, f"not a valid entry: {where}: {cause}" if where else f"not a valid entry: {cause}")
