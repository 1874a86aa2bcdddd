"""Format 1 as format 2. What format 1 left unsaid is frozen in `format-1.json`. No figure changes."""

import json
import shlex
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from kenyon.leaderboard.runs import Record

_DEFAULT_EXPERIENCES = 5


class _Part(Record):
    """Just what the migration reads. The rest passes through, to be checked as format 2."""

    model_config = ConfigDict(extra="allow")


class _Env(_Part):
    id: str
    params: dict[str, Any]
    data: str | None


class _Agent(_Part):
    name: str
    params: dict[str, Any]


class _Run(_Part):
    class_order: tuple[Any, ...] = ()


class _Provenance(_Part):
    command: str


class _Entry(_Part):
    env: _Env
    agent: _Agent
    runs: list[_Run]
    provenance: _Provenance


def migrated(fields: Any) -> Any:
    """The fields of a format-1 entry as those of format 2. Anything else is returned as it is."""
    if not isinstance(fields, dict) or fields.get("schema", 2 if "protocol" in fields else 1) != 1:
        return fields
    old, known = _Entry.model_validate(fields), _known()
    options = _options(old.provenance.command)
    last = dict(options)
    given = {value.partition("=")[0] for option, value in options if option == "--set"}
    threads = last.get("--threads", "1")
    agent = {
        "changed": {name: value for name, value in old.agent.params.items() if name in given},
        "version": 1 if old.agent.name in known["built_in_agents"] else None,
    }
    protocol = "scenes" if old.runs and hasattr(old.runs[0], "levels") else "classes"
    provenance = {"device": last.get("--device", "cpu"), "threads": threads if threads.isdecimal() else None}
    return fields | {
        "schema": 2,
        "env": dict(old.env) | _about_env(old, gave_data="--data" in last),
        "agent": dict(old.agent) | agent,
        "protocol": known["protocols"][protocol],
        "provenance": dict(old.provenance) | provenance,
    }


def _about_env(old: _Entry, gave_data: bool) -> dict[str, Any]:
    env = old.env
    known = _known()["environments"].get(env.id, {})
    defaults = dict(known.get("defaults", {}))
    if env.id == "kenyon/ClassIncremental-v0" and old.runs:
        defaults["experiences"] = min(_DEFAULT_EXPERIENCES, len(old.runs[0].class_order))
    if env.params.get("backbone") is None:  # the data were features already
        defaults["backbone"] = None
    other_data = gave_data and "own_data" in known and env.data not in known["own_data"]
    return {
        "changed": {k: v for k, v in env.params.items() if k not in defaults or v != defaults[k]},
        "description": known.get("description", ""),
        "other_data": other_data,
        "references": [
            reference["figure"]
            for reference in known.get("references", [])
            if not other_data and all(env.params.get(k, v) == v for k, v in reference["settings"].items())
        ],
    }


def _options(command: str) -> list[tuple[str, str]]:
    """Each option with its value. Only the command of format 1 tells what was not left at its default."""
    try:
        words = shlex.split(command)
    except ValueError:
        return []
    return [(option, value) for option, value in pairwise(words) if option.startswith("--")]


@cache
def _known() -> dict[str, Any]:
    return json.loads(Path(__file__).with_name("format-1.json").read_bytes())
