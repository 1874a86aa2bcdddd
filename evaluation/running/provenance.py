"""Where an entry came from, and the command that repeats it."""

import json
import os
import platform
import shlex
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from kenyon.evaluation.running.plan import Plan, as_json
from kenyon.evaluation.running.tasks import task_defaults
from kenyon.leaderboard.schema import Provenance

_PACKAGES = ("kenyon", "gymnasium", "numpy", "numba", "torch")


def provenance(plan: Plan, device: str, threads: int) -> Provenance:
    return Provenance(
        versions={"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
        hardware=f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, device {device}",
        date=datetime.now(UTC).date().isoformat(),
        command=_command(plan, device, threads),
    )


def parsed_value(text: str) -> Any:
    """A value on the command line: JSON, a list without its brackets, or else text."""
    text = {"None": "null", "True": "true", "False": "false"}.get(text, text)
    for form in (text, f"[{text}]") if "," in text else (text,):
        with suppress(ValueError, RecursionError):
            return json.loads(form)
    return text


def _command(plan: Plan, device: str, threads: int) -> str:
    counted = plan.seeds == tuple(range(len(plan.seeds)))
    seeds = str(len(plan.seeds)) if counted else ",".join(map(str, plan.seeds)) + ","
    words = ["kenyon", "run", plan.env.id, plan.agent.name, "--seeds", seeds]
    for name, value in plan.changed.items():
        words += ["--set", _assignment(name, value)]
    defaults = as_json(task_defaults(plan.env.id))
    for name, value in plan.env.params.items():
        if name in plan.env_settings and value != defaults.get(name):
            words += ["--env-set", _assignment(name, value)]
    if plan.env_settings.get("data"):
        words += ["--data", "DATA"]
    if device != "cpu":
        words += ["--device", device]
    if threads != 1:
        words += ["--threads", str(threads)]
    return shlex.join(words)


def _assignment(name: str, value: Any) -> str:
    bare = isinstance(value, str) and parsed_value(value) == value
    return f"{name}={value if bare else json.dumps(value, separators=(',', ':'))}"
