"""What a user asks for, checked and named before anything is trained."""

import inspect
import os
import sys
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from kenyon.agents.interface import checked_settings, settings_of
from kenyon.agents.loading import Sources, load_object, names_code, user_modules
from kenyon.agents.registry import BUILT_IN, agent_name, load_agent, target_of
from kenyon.envs import UserError, catalogue
from kenyon.envs.catalogue import Environment, find_env
from kenyon.envs.sources import COLUMN_SETTINGS, keeping_data
from kenyon.evaluation.protocols.protocol import Protocol, protocol_of
from kenyon.evaluation.running.identity import (
    as_json,
    code_label,
    digest_of,
    file_digest,
    files_named,
    in_full,
)
from kenyon.leaderboard.schema import MAX_SEEDS, Agent, Env, ProtocolInfo, Reference

DEFAULT_SEEDS = 5
MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class Request:
    env: str
    agent: str | type
    seeds: int | Iterable[int] = DEFAULT_SEEDS
    agent_params: Mapping[str, Any] = field(default_factory=dict)
    env_params: Mapping[str, Any] = field(default_factory=dict)
    suite_run: str | None = None


@dataclass(frozen=True)
class AgentPlan:
    label: Agent  # what the entry says of it
    target: str | type
    settings: dict[str, Any]  # as they were given
    sources: Sources
    inherited: dict[str, str | None]  # digests of the user's modules that the caller had imported
    named_files: dict[str, str | None]  # and of the files that its settings name
    key: str
    is_built_in: bool  # with no setting that brings in other code, so that the key tells all of it
    unranked: str | None


@dataclass(frozen=True)
class EnvPlan:
    label: Env
    protocol: ProtocolInfo
    needs_data: bool  # the environment's id and settings alone do not give the same samples
    environment: Environment
    settings: dict[str, Any]  # as they were given
    key: str
    data_read: str | None  # a line on what was read
    unranked: str | None


@dataclass(frozen=True)
class Plan:
    """One entry to make."""

    env: EnvPlan
    agent: AgentPlan
    seeds: tuple[int, ...]
    suite_run: str | None = None

    @property
    def is_built_in(self) -> bool:
        return self.agent.is_built_in and self.env.environment.id in catalogue.BUILT_IN

    @property
    def title(self) -> str:
        agent, env = ([f"{k}={v}" for k, v in part.label.changed.items()] for part in (self.agent, self.env))
        return " ".join([self.agent.label.name, *agent, "on", self.env.label.id, *env])


class OpenProtocol:
    """Keeps the protocol that was opened last, and its data, so that consecutive runs load it once."""

    def __init__(self) -> None:
        self._held: tuple[object, Protocol] | None = None
        self._data: dict[Any, Any] = {}

    def of(self, environment: Environment, settings: dict[str, Any], device: str) -> Protocol:
        # The repr of a frame or a data set leaves most of it out. The loaded data keeps its id taken.
        in_memory = not isinstance(settings.get("data"), str | os.PathLike | None)
        key = (
            environment.id,
            [
                (name, id(v) if isinstance(v, Mapping) or (name == "data" and in_memory) else repr(v))
                for name, v in settings.items()
            ],
        )
        if self._held is None or self._held[0] != key:
            self._held = None  # free the old data before loading the new
            with keeping_data(self._data):
                in_all = {**environment.settings, **settings}
                self._held = key, protocol_of(environment).open(environment, in_all, device)
        return self._held[1]


def make_plan(request: Request, opened: OpenProtocol, device: str = "cpu") -> Plan:
    environment, seeds = find_env(request.env).under(request.env_params), checked_seeds(request.seeds)
    agent = _plan_agent(request, environment)
    settings = dict(request.env_params)
    if isinstance(settings.get("data"), str | os.PathLike):
        settings["data"] = Path(settings["data"]).expanduser().absolute()
    protocol = opened.of(environment, settings, device)
    protocol.check_seeds(seeds)
    return Plan(_plan_env(environment, settings, protocol), agent, seeds, request.suite_run)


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


def env_defaults(env_id: str, given: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """`given` may choose another scenario, which has other settings."""
    environment = find_env(env_id).under(given or {})
    return protocol_of(environment).defaults_of(environment)


def _plan_agent(request: Request, environment: Environment) -> AgentPlan:
    target, sources = target_of(request.agent), Sources()
    with sources.importing():
        cls, name = load_agent(request.agent), agent_name(request.agent)
        _check_pairing(cls, name, environment)
        defaults = {key: setting.default for key, setting in settings_of(cls).items()}
        _check_owners(request, defaults.keys(), env_defaults(environment.id, request.env_params).keys())
        given = checked_settings(cls, request.agent_params)
        settings = defaults | given
        for code in filter(names_code, settings.values()):
            if ".py:" in code or Path(code.partition(":")[0].partition(".")[0] + ".py").is_file():
                with suppress(UserError):  # it may be mere text. If not, the agent will say what is wrong
                    load_object(code)
        fingerprints = getattr(cls, "fingerprints", {})
        params = {key: fingerprints.get(key, as_json)(value) for key, value in settings.items()}
        own_file = user_modules().get(cls.__module__)
        texts = {own_file: own_file.read_bytes()} if own_file and own_file.is_file() else {}
        texts |= sources.texts
        # No file tells what a class does that was made in a notebook or inside a function.
        findable = getattr(sys.modules.get(cls.__module__), cls.__qualname__, None) is cls
        described = isinstance(target, str) or (findable and (texts or cls.__module__ != "__main__"))
        program = f"{cls.__module__}:{cls.__qualname__}" if described else in_full(cls)
        # A default that is an object is part of the code.
        values = {
            key: value
            for key, value in settings.items()
            if isinstance(value, str | Path | list | tuple | dict)
        }
        # A default that is spelled out makes the same run.
        chosen = {k: v for k, v in given.items() if k not in defaults or in_full(v) != in_full(defaults[k])}
        key = digest_of(repr((name, program, in_full(values), in_full(chosen), params, in_full(texts))))

    built_in = BUILT_IN.get(name)
    inherited = {
        str(file): file_digest(file) for module, file in user_modules().items() if module != "__main__"
    }
    version, doc = getattr(cls, "version", None), inspect.cleandoc(cls.__doc__ or "")
    label = Agent(
        name=name,
        params=params,
        changed={
            k: params[k] for k in given if k not in defaults or as_json(given[k]) != as_json(defaults[k])
        },
        code=None if built_in else code_label(texts.values()),
        version=version if isinstance(version, int) else None,
        display_name=str(vars(cls).get("display_name") or name),
        description=built_in.description if built_in else doc.partition("\n")[0],
        reference=str(vars(cls).get("reference", "")),
    )
    plain = all(
        isinstance(value, None | bool | int | float | str | list | tuple | dict | Path)
        for value in settings.values()
    )
    is_built_in = bool(built_in) and plain and not any(map(names_code, settings.values()))
    return AgentPlan(
        label,
        target,
        dict(request.agent_params),
        sources,
        inherited,
        files_named(settings.values()),
        key,
        is_built_in,
        getattr(cls, "unranked", None),
    )


def _plan_env(environment: Environment, given: dict[str, Any], protocol: Protocol) -> EnvPlan:
    usual, dataset = protocol.defaults_of(environment), protocol.dataset
    settings = usual | given
    for owner in protocol.declared(environment):
        settings = owner.checked(settings)
    settings, usual = protocol.in_effect(settings), protocol.in_effect(usual)
    other_data = needs_data = False
    if dataset is not None:
        own = environment.parts.get("data_set")
        is_own = isinstance(own_name := getattr(own, "name", own), str) and dataset.name == own_name
        is_given = settings.pop("data", None) is not None
        other_data = is_given and own is not None and not is_own
        needs_data = is_given and (not is_own or dataset.has_other_recipe)
        settings = {name: value for name, value in settings.items() if name not in COLUMN_SETTINGS}
        settings["backbone"] = dataset.backbone
        usual["backbone"] = dataset.backbone and environment.default_backbone
    params, fingerprint = as_json(settings), protocol.fingerprint()
    if protocol.fingerprint() != fingerprint:
        raise UserError(
            f"One seed gave two streams of {environment.id}. Draw only from the scenario's `rng`."
        )
    label = Env(
        id=environment.id,
        params=params,
        data=fingerprint,
        backbone_revision=dataset and dataset.revision,
        changed={name: value for name, value in params.items() if value != as_json(usual[name])},
        description=environment.description,
        other_data=other_data,
        references=[
            Reference(method=figure.method, value=figure.value, source=figure.source)
            for figure in environment.published
            if not other_data and figure.settings.items() <= params.items()
        ],
    )
    key = digest_of(repr((label.model_dump_json(), in_full(settings), protocol.info().model_dump_json())))
    description = dataset and dataset.description
    return EnvPlan(
        label, protocol.info(), needs_data, environment, given, key, description, protocol.unranked()
    )


def _check_owners(request: Request, of_agent: Set[str], of_env: Set[str]) -> None:
    for name in sorted(request.agent_params.keys() & (of_env - of_agent)):
        raise UserError(f"{name} is a setting of the environment: use --env-set, or env_params in Python.")
    for name in sorted(request.env_params.keys() & (of_agent - of_env)):
        raise UserError(f"{name} is a setting of the agent: use --set, or agent_params in Python.")


def _check_pairing(cls: type, name: str, environment: Environment) -> None:
    needed, tasks = protocol_of(environment).name, getattr(cls, "tasks", None)
    if tasks is not None and needed not in tasks:
        does = tasks if isinstance(tasks, str) else " and ".join(sorted(tasks))
        raise UserError(
            f"{name} does {does}, and {environment.id} asks for {needed}. `kenyon list` shows both."
        )
