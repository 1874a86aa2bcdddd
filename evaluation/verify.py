"""Running an entry again and comparing its figures. An entry is someone else's text: it names no code."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from kenyon.agents.interface import settings_of
from kenyon.agents.registry import load_agent, registered_names
from kenyon.envs import UserError
from kenyon.envs.catalogue import find_env
from kenyon.envs.sources import DEFAULT_TEXT_BACKBONE
from kenyon.evaluation.running.identity import as_json, without_digest
from kenyon.evaluation.running.plan import Plan, Request, env_defaults
from kenyon.evaluation.running.runner import Runner
from kenyon.leaderboard.schema import Entry

EXACT = 1e-9
# A harmless edit, or another version of a library, can add a few numbers to what an agent holds.
MEMORY_SHARE, MEMORY_BYTES = 0.01, 64

_NOT_REPEATABLE = ("seconds", "cpu_seconds", "weights", "provenance")


def plan_again(
    entry: Entry,
    runner: Runner,
    *,
    agent: str | None = None,
    agent_params: Mapping[str, Any],
    env_params: Mapping[str, Any],
) -> Plan:
    """The plan that made the entry. The arguments give what it cannot or must not: paths and code."""
    if agent is None and entry.agent.name not in registered_names():
        raise UserError(
            f"The entry's agent {entry.agent.name!r} is not registered, and verify runs no code that an "
            "entry names. If you trust it, name it yourself: --agent file.py:Class."
        )
    agent, env_id = agent or entry.agent.name, entry.env.id
    cls = load_agent(agent)
    defaults = {name: setting.default for name, setting in settings_of(cls).items()}
    paths = getattr(cls, "fingerprints", {})
    stated = {name: value for name, value in entry.agent.params.items() if name not in paths}
    # The fingerprint stands for the backbone, which only has to be named where it is not the usual one.
    usual = None, find_env(env_id).default_backbone, DEFAULT_TEXT_BACKBONE
    of_env = {k: v for k, v in entry.env.params.items() if k != "backbone" or v not in usual}
    request = Request(
        env_id,
        agent,
        entry.seeds,
        _trusted(stated, defaults, agent_params, "--set"),
        _trusted(of_env, env_defaults(env_id, of_env), env_params, "--env-set"),
    )
    plan = runner.plan(request)
    if plan.env.label.data != entry.env.data:
        raise UserError(
            f"The entry was made on data with the fingerprint {entry.env.data!r}, and this data has "
            f"{plan.env.label.data!r}. Give the same data with --data, and a table's column settings."
        )
    for name in [*paths, *agent_params]:
        _check_same(name, entry.agent.params, plan.agent.label.params, "--set")
    for name in env_params:
        _check_same(name, entry.env.params, plan.env.label.params, "--env-set")
    return plan


def first_seeds(plan: Plan, count: int) -> Plan:
    if count < 1:
        raise UserError(f"--seeds must be at least 1, not {count}.")
    return replace(plan, seeds=plan.seeds[:count])


def differences(stated: Entry, again: Entry, tolerance: float = 0.0) -> list[str]:
    """A line for each figure that the second run does not bear out. It may have only the first seeds.

    With a tolerance, only the metrics are compared: another machine may reach them by another path.
    """
    found = []
    if again.unranked and not stated.unranked:
        found.append(f"the entry leaves out that it is unranked: {again.unranked}")
    for index, seed in enumerate(again.seeds):
        claimed, measured = _figures(stated, index), _figures(again, index)
        for name in [name for name in claimed if name in stated.metrics or not tolerance]:
            if not _agree(name, claimed[name], measured.get(name), tolerance):
                found.append(f"seed {seed}: {name} is {claimed[name]} in the entry, {measured.get(name)} now")
    return found


def notes(stated: Entry, again: Entry) -> list[str]:
    """What differs between the two runs without being a figure."""
    found = []
    for part in "agent", "protocol":
        then, now_is = (getattr(entry, part).version for entry in (stated, again))
        if then and now_is and then != now_is:
            age = "an earlier" if then < now_is else "a later"
            found.append(f"The entry is from {age} version of its {part}: {then}, and this is {now_is}.")
    if again.agent.code and stated.agent.code != again.agent.code:
        found.append("The agent's code has changed since the entry was made.")
    if gained := [name for name in again.agent.params if name not in stated.agent.params]:
        found.append(f"The entry predates the agent's {', '.join(gained)}, which --set can give.")
    revisions = stated.env.backbone_revision, again.env.backbone_revision
    if all(revisions) and revisions[0] != revisions[1]:
        found.append("The entry's backbone had the revision {}, and this has {}.".format(*revisions))
    before, now = stated.provenance, again.provenance
    if changed := [name for name in now.versions if before.versions.get(name) != now.versions[name]]:
        found.append(f"The entry was made with other versions of {', '.join(changed)}.")
    if before.hardware != now.hardware:
        found.append(f"The entry was made on other hardware: {before.hardware}.")
    return found


def _trusted(
    stated: Mapping[str, Any], defaults: Mapping[str, Any], given: Mapping[str, Any], option: str
) -> dict[str, Any]:
    taken = {
        name: value
        for name, value in stated.items()
        if name not in given and (name not in defaults or value != as_json(defaults[name]))
    }
    for name, value in taken.items():
        if name == "data" or any(mark in text for text in _texts(value) for mark in ":/\\@"):
            raise UserError(
                f"The entry's setting {name!r} is {json.dumps(value)[:200]}, which may name code or a file. "
                f"If you trust it, give it yourself with {option}."
            )
    return taken | dict(given)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)


def _check_same(name: str, stated: Mapping[str, Any], planned: Mapping[str, Any], option: str) -> None:
    if name in stated and stated[name] not in (planned.get(name), without_digest(planned.get(name))):
        raise UserError(
            f"The entry has {name}={stated[name]!r}, and this run would have {planned.get(name)!r}. "
            f"Give the entry's own with {option} {name}=..."
        )


def _figures(entry: Entry, index: int) -> dict[str, Any]:
    run = entry.runs[index]
    record = {name: metric.values[index] for name, metric in entry.metrics.items()} | run.model_dump()
    record = {name: value for name, value in record.items() if value is not None}  # an older entry holds less
    record["memory"] = sum(run.memory.values())  # renaming an attribute changes no figure
    return dict(_flattened("", {name: record[name] for name in record if name not in _NOT_REPEATABLE}))


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flattened(f"{name}.{key}".removeprefix("."), item)
    elif isinstance(value, list | tuple):
        yield f"the length of {name}", len(value)
        for index, item in enumerate(value):
            yield from _flattened(f"{name}[{index}]", item)
    else:
        yield name, value


def _agree(name: str, claimed: Any, measured: Any, tolerance: float) -> bool:
    if not isinstance(claimed, int | float) or not isinstance(measured, int | float):
        return claimed == measured
    if name in ("memory", "memory_bytes"):
        return math.isclose(claimed, measured, rel_tol=max(MEMORY_SHARE, tolerance), abs_tol=MEMORY_BYTES)
    return math.isclose(claimed, measured, rel_tol=max(EXACT, tolerance), abs_tol=max(EXACT, tolerance))
