"""The command that repeats an entry, and how its values are read back."""

import json
import shlex
from contextlib import suppress
from typing import Any

from kenyon.envs.sources import COLUMN_SETTINGS
from kenyon.evaluation.running.identity import as_json, without_digest
from kenyon.evaluation.running.plan import Plan


def parsed_value(text: str) -> Any:
    """A value on the command line: JSON, a list without its brackets, or else text."""
    text = {"None": "null", "True": "true", "False": "false"}.get(text, text)
    for form in (text, f"[{text}]") if "," in text else (text,):
        with suppress(ValueError, RecursionError):
            return json.loads(form)
    return text


def command_of(plan: Plan, seeds: tuple[int, ...], device: str, threads: int) -> str:
    counted = seeds == tuple(range(len(seeds)))
    listed = str(len(seeds)) if counted else ",".join(map(str, seeds)) + ","
    words = ["kenyon", "run", plan.env.label.id, plan.agent.label.name, "--seeds", listed]
    for name, value in plan.agent.label.changed.items():
        is_fingerprint = isinstance(value, str) and without_digest(as_json(plan.agent.settings[name])) != (
            value := without_digest(value)
        )
        words += ["--set", _assignment(name, "PATH" if is_fingerprint else value)]
    for name, value in plan.env.label.changed.items():
        words += ["--env-set", _assignment(name, without_digest(value))]
    if plan.env.needs_data:
        words += ["--data", "DATA"]
    for name in COLUMN_SETTINGS:
        if (column := plan.env.settings.get(name)) is not None:
            words += [
                "--env-set",
                _assignment(name, as_json(column) if isinstance(column, list | tuple) else str(column)),
            ]
    if device != "cpu":
        words += ["--device", device]
    if threads != 1:
        words += ["--threads", str(threads)]
    return shlex.join(words)


def _assignment(name: str, value: Any) -> str:
    bare = isinstance(value, str) and parsed_value(value) == value
    return f"{name}={value if bare else json.dumps(value, separators=(',', ':'))}"
