"""What a user asks for, checked and named before anything is trained."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from enum import Enum
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from kenyon.agents.interface import checked_settings, settings_of
from kenyon.agents.registry import AgentFile, agent_name, load_agent, portable
from kenyon.envs import UserError
from kenyon.envs.catalogue import ENVIRONMENTS, full_env_id
from kenyon.evaluation.running.source import agent_source, names_code
from kenyon.evaluation.running.tasks import LastTask, task_defaults
from kenyon.leaderboard.schema import Agent, Env

DEFAULT_SEEDS = 5
MAX_SEEDS = 1000
MAX_SEED = 2**32 - 1
LONGEST_DESCRIPTION = 500

_TASK_NAMES = {"classes": "class-incremental", "scenes": "scene"}


@dataclass(frozen=True)
class Request:
    env: str
    agent: str | type
    seeds: int | Iterable[int] = DEFAULT_SEEDS
    agent_params: Mapping[str, Any] = field(default_factory=dict)
    env_params: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """One entry to make. `env` and `agent` are its public identity; the rest is what a worker needs."""

    env: Env
    agent: Agent
    seeds: tuple[int, ...]
    unranked: str | None
    loadable: str | type | AgentFile
    agent_settings: dict[str, Any]
    env_settings: dict[str, Any]
    # The agent's settings that differ from its defaults, as the entry shows them.
    changed: dict[str, Any]
    # Whether `env` and `agent` tell everything about the run, so that a saved result can stand for it.
    reusable: bool
    imports_torch: bool


def make_plan(request: Request, tasks: LastTask, device: str = "cpu") -> Plan:
    env_id, seeds = full_env_id(request.env), checked_seeds(request.seeds)
    loadable = portable(request.agent)
    cls, name = load_agent(loadable), agent_name(request.agent)
    _check_pairing(cls, name, env_id)
    defaults = {key: setting.default for key, setting in settings_of(cls).items()}
    _check_owners(request, defaults.keys(), task_defaults(env_id).keys())
    given = checked_settings(cls, request.agent_params)
    settings = defaults | given
    fingerprints = getattr(cls, "fingerprints", {})
    params = {
        key: fingerprints[key](value) if key in fingerprints else as_json(value)
        for key, value in settings.items()
    }
    source = agent_source(cls, settings.values())

    env_settings = dict(request.env_params)
    if isinstance(env_settings.get("data"), str | os.PathLike):
        env_settings["data"] = Path(env_settings["data"]).expanduser().absolute()
    elif env_settings.get("data") is not None:
        raise UserError("data must be the path of a folder or an .npz file.")
    task = tasks.open(env_id, env_settings, device)
    return Plan(
        env=Env(id=env_id, params=as_json(task.params), data=task.fingerprint),
        agent=Agent(name=name, params=params, code=source.digest),
        seeds=seeds,
        unranked=getattr(cls, "unranked", None) or task.unranked,
        loadable=loadable,
        agent_settings=given,
        env_settings=env_settings,
        changed={
            key: "PATH" if key in fingerprints else params[key]
            for key, value in given.items()
            if key not in defaults or as_json(value) != as_json(defaults[key])
        },
        reusable=source.complete and all(_is_plain(given[key]) for key in given.keys() - fingerprints),
        imports_torch=source.imports_torch,
    )


def checked_seeds(seeds: int | Iterable[int]) -> tuple[int, ...]:
    """A count N stands for the seeds 0..N-1."""
    if isinstance(seeds, int | np.integer):
        seeds = range(int(seeds))
    listed = tuple(islice(seeds, MAX_SEEDS + 1)) if isinstance(seeds, Iterable) else ()
    if not 1 <= len(listed) <= MAX_SEEDS:
        raise UserError(f"Ask for 1 to {MAX_SEEDS} seeds, as a count or a list.")
    if not all(isinstance(seed, int | np.integer) and 0 <= int(seed) <= MAX_SEED for seed in listed):
        raise UserError(f"Each seed must be a whole number from 0 to {MAX_SEED}.")
    if len(set(listed)) < len(listed):
        raise UserError("A seed is listed twice, which would make the interval look narrower than it is.")
    return tuple(map(int, listed))


def as_json(value: Any) -> Any:
    """A setting as an entry shows it: no folder, and no address in memory."""
    if isinstance(value, np.generic | np.ndarray):
        return as_json(value.tolist())
    if isinstance(value, Enum):
        return as_json(value.value)
    if isinstance(value, set | frozenset):
        return sorted(map(as_json, value), key=repr)
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, PurePath) or (
        isinstance(value, str) and (names_code(value) or Path(value).is_absolute())
    ):
        return Path(value).name
    if isinstance(value, None | bool | int | float | str):
        return value
    return getattr(value, "__qualname__", None) or re.sub(r" at 0x\w+", "", repr(value))[:LONGEST_DESCRIPTION]


def _is_plain(value: Any) -> bool:
    """False for an object or a file, whose content the entry does not hold."""
    if isinstance(value, dict):
        return all(map(_is_plain, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    if isinstance(value, str):
        return not os.path.isfile(value) and (names_code(value) or os.sep not in value)  # noqa: PTH113
    return isinstance(value, None | bool | int | float | Enum)


def _check_owners(request: Request, of_agent: Set[str], of_env: Set[str]) -> None:
    for name in sorted(request.agent_params.keys() & (of_env - of_agent)):
        raise UserError(f"{name} is a setting of the environment: use --env-set, or env_params in Python.")
    for name in sorted(request.env_params.keys() & (of_agent - of_env)):
        raise UserError(f"{name} is a setting of the agent: use --set, or agent_params in Python.")


def _check_pairing(cls: type, name: str, env_id: str) -> None:
    task = ENVIRONMENTS[env_id].task
    if task not in getattr(cls, "tasks", _TASK_NAMES):
        other = "kenyon/SceneDetection-v0" if task == "classes" else "kenyon/SplitDigits-v0"
        raise UserError(f"{name} does not do {_TASK_NAMES[task]} tasks such as {env_id}. Try it on {other}.")
