"""Suites: many runs from one TOML file, with grids and with sweeps on validation data."""

import itertools
import math
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt, ValidationError

from kenyon.agents.interface import settings_of
from kenyon.agents.loading import names_code
from kenyon.agents.registry import agent_name, load_agent
from kenyon.envs import UserError, unknown_name
from kenyon.envs.catalogue import find_env
from kenyon.envs.sources import COLUMN_SETTINGS, declaration_of
from kenyon.evaluation.running.identity import as_json
from kenyon.evaluation.running.plan import DEFAULT_SEEDS, Request, env_defaults
from kenyon.leaderboard.text import format_setting

MAX_SUITE_BYTES = 1_000_000
MAX_ENTRIES = 10_000

Names = Annotated[list[str], BeforeValidator(lambda x: [x] if isinstance(x, str) else x), Field(min_length=1)]
Choices = dict[str, Annotated[list[Any], Field(min_length=1)]]
Seeds = StrictInt | list[StrictInt]


class RunTable(BaseModel):
    model_config = ConfigDict(extra="forbid")

    env: Names
    agent: Names
    seeds: Seeds | None = None
    set: dict[str, Any] = {}
    env_set: dict[str, Any] = {}
    grid: Choices = {}
    env_grid: Choices = {}
    tune: Choices = {}
    tune_seeds: Seeds = 1

    def size(self) -> int:
        choices = [self.env, self.agent, *self.grid.values(), *self.env_grid.values(), *self.tune.values()]
        return math.prod(map(len, choices))


class SuiteFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    description: str = ""
    seeds: Seeds = DEFAULT_SEEDS
    data_for: str | None = None  # the one data set that --data stands for
    run: list[RunTable] = Field(min_length=1)


@dataclass(frozen=True)
class Item:
    """One entry of a suite. With `candidates`, validation picks which of those settings it gets."""

    request: Request
    candidates: list[dict[str, Any]]
    tune_seeds: int | list[int]


@dataclass(frozen=True)
class Overrides:
    """From the command line. Each applies to the runs that have such a setting."""

    seeds: int | list[int] | None = None
    agent_params: Mapping[str, Any] = field(default_factory=dict)
    env_params: Mapping[str, Any] = field(default_factory=dict)
    only_agents: Sequence[str] = ()
    # Each runs on every stream of the suite, and then of the suite's own agents only `only_agents` do.
    added_agents: Sequence[str] = ()


def read_suite(path: Path) -> SuiteFile:
    if path.stat().st_size > MAX_SUITE_BYTES:
        raise UserError(f"{path} is too large for a suite: the limit is {MAX_SUITE_BYTES:,} bytes.")
    try:
        suite = SuiteFile.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        raise UserError(f"{path}: {_explained(error)}") from None
    if (size := sum(table.size() for table in suite.run)) > MAX_ENTRIES:
        raise UserError(
            f"{path} asks for {size:,} entries, and the limit is {MAX_ENTRIES:,}. Thin its grids."
        )
    for number, table in enumerate(suite.run, 1):
        names = [*table.set, *table.grid, *table.tune]
        if twice := [name for name in names if names.count(name) > 1]:
            raise UserError(f"{path}: run {number} has {twice[0]} in more than one of set, grid and tune.")
    return suite


def run_name(suite: str, env: str, agent: str, settings: Mapping[str, Any]) -> str:
    """What entries call one run of a suite: its environment, agent and settings as the file gives them."""
    given = [
        f"{name}={format_setting(as_json(settings[name]))}" for name in sorted(settings) if name != "data"
    ]
    return " ".join([f"{suite}:", find_env(env).id.removeprefix("kenyon/"), agent_name(agent), *given])


def suite_items(path: Path, overrides: Overrides) -> list[Item]:
    """Every entry that the suite in this file asks for. Its files are looked for from its folder."""
    suite, folder, items = read_suite(path), path.parent, []
    agents = {agent for table in suite.run for agent in table.agent}
    for agent in sorted(set(overrides.only_agents) - agents):
        raise unknown_name("agent of this suite", agent, agents)
    wanted = overrides.only_agents or (() if overrides.added_agents else agents)
    for table in suite.run:
        seeds = next(given for given in (overrides.seeds, table.seeds, suite.seeds) if given is not None)
        candidates = [_located(choice, folder) for choice in _combinations(table.tune)] if table.tune else []
        for env, env_choice in itertools.product(table.env, _combinations(table.env_grid)):
            of_env = table.env_set | env_choice
            stream = Request(find_env(env).id, "", seeds, env_params=_located(of_env, folder))
            for agent, choice in itertools.product(table.agent, _combinations(table.grid)):
                request = replace(
                    stream,
                    agent=_located_code(agent, folder),
                    agent_params=_located(table.set | choice, folder),
                    suite_run=run_name(path.stem, env, agent, of_env | table.set | choice),
                )
                if agent in wanted:
                    items.append(Item(request, candidates, table.tune_seeds))
            for agent in overrides.added_agents:
                name = run_name(path.stem, env, agent, of_env)
                if (item := Item(replace(stream, agent=agent, suite_run=name), [], 1)) not in items:
                    items.append(item)
    return _overridden(items, overrides, suite.data_for)


def _overridden(items: list[Item], overrides: Overrides, data_for: str | None) -> list[Item]:
    used: set[str] = set()

    def those_in(given: Mapping[str, Any], known: Mapping[str, Any]) -> dict[str, Any]:
        used.update(given.keys() & known.keys())
        return {name: value for name, value in given.items() if name in known}

    changed = []
    for item in items:
        request = item.request
        agent_params, env_params = dict(request.agent_params), dict(request.env_params)
        if overrides.agent_params:
            agent_params |= those_in(overrides.agent_params, settings_of(load_agent(request.agent)))
        if overrides.env_params:
            known = env_defaults(request.env, {**env_params, **overrides.env_params})
            own = declaration_of(find_env(request.env).parts.get("data_set"))
            if own and (own.name != data_for if data_for else own.bundled):
                for name in ("data", *COLUMN_SETTINGS):  # in a mixed suite, they are meant for the others
                    del known[name]
            env_params |= those_in(overrides.env_params, known)
        changed.append(
            replace(item, request=replace(request, agent_params=agent_params, env_params=env_params))
        )
    for name in sorted({*overrides.agent_params, *overrides.env_params} - used):
        raise UserError(f"No run of this suite takes {name}. `kenyon list NAME` shows what each one takes.")
    return changed


def _combinations(choices: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values()))


def _located(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    located = {name: _located_code(value, folder) for name, value in settings.items()}
    if isinstance(settings.get("data"), str):
        located["data"] = str(folder / Path(settings["data"]).expanduser())
    return located


def _located_code(value: Any, folder: Path) -> Any:
    in_a_file = names_code(value) and value.rpartition(":")[0].endswith(".py")
    return str(folder / Path(value).expanduser()) if in_a_file else value


def _explained(error: ValidationError) -> str:
    faults = error.errors()
    fault = next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0])
    place = fault["loc"]
    if place == ("run",) and fault["type"] != "extra_forbidden":
        return "a suite needs at least one [[run]] table, with double brackets."
    in_run = len(place) > 1 and place[0] == "run"
    prefix = f"run {int(place[1]) + 1}: " if in_run else ""
    if fault["type"] == "extra_forbidden":
        return prefix + str(
            unknown_name("key", str(place[-1]), (RunTable if in_run else SuiteFile).model_fields)
        )
    keys = [str(key) for key in (place[2:] if in_run else place)]
    return f"{prefix}{'.'.join(keys[:1] if 'seeds' in ''.join(keys[:1]) else keys)}: {fault['msg']}."
