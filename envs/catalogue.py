"""The catalogue of environments. Ours and a plug-in's enter it through `register_env`."""

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import gymnasium as gym

from kenyon.data import DEFAULT_BACKBONE
from kenyon.data.errors import UserError, unknown_name

PLUGIN_GROUP = "kenyon.envs"
# Code is named by string, so that importing kenyon loads none of it.
CLASS_PROTOCOL = "kenyon.evaluation.protocols.classes.protocol:ClassProtocol"
CLASS_VIEWS = "kenyon.envs.classes.gym_env:ClassEnv", "kenyon.envs.classes.gym_env:ClassVectorEnv"


@dataclass(frozen=True)
class Published:
    """A paper's figure for the ranking metric. It applies to runs that have these `settings`."""

    method: str
    value: float
    source: str
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Environment:
    id: str
    description: str
    protocol: str | type
    # What the stream is made of: those of `data_set`, `scenario` and `default_backbone` that were declared.
    parts: Mapping[str, Any]
    settings: Mapping[str, Any]  # defaults of its own
    published: Sequence[Published]
    ranked_by: str | None = None  # in place of the protocol's first metric

    def under(self, given: Mapping[str, Any]) -> Environment:
        """As it is when a run gives these settings, which may choose another scenario."""
        if not self.has_classes or not isinstance(chosen := given.get("scenario"), str):
            return self
        parts = {**self.parts, "scenario": chosen}
        return replace(self, parts=parts, settings=defaults_under(self.settings, given))

    @property
    def default_backbone(self) -> str:
        return self.parts.get("default_backbone", DEFAULT_BACKBONE)

    @property
    def has_classes(self) -> bool:
        """Whether it has the class protocol, or one derived from it, and so that protocol's views."""
        bases = [f"{base.__module__}:{base.__name__}" for base in getattr(self.protocol, "__mro__", ())]
        return CLASS_PROTOCOL in (self.protocol, *bases)


def defaults_under(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """An environment's own `experiences` belong to its own scenario, and mean nothing to another."""
    own = defaults.get("scenario", "classes")
    return {k: v for k, v in defaults.items() if k != "experiences" or given.get("scenario") in (own, None)}


_environments: dict[str, Environment] = {}
_unloaded_plugins: list[Any] = []
BUILT_IN: set[str] = set()


def register_env(
    id: str,
    *,
    data: Any = None,
    scenario: Any = None,
    protocol: str | type = CLASS_PROTOCOL,
    description: str = "",
    backbone: str | None = None,
    published: Sequence[Published] = (),
    ranked_by: str | None = None,
    entry_point: Any = None,
    vector_entry_point: Any = None,
    **settings: Any,
) -> None:
    """Add an environment to kenyon and to Gymnasium, in this process. Registering an id again replaces it.

    `id` is such as "lab/Halves-v0". `data` is a data set's name or declaration, a path, or a dict of arrays.
    `scenario(labels, rng)` gives the training rows of each experience; a built-in one goes by its name.
    `backbone` embeds the images unless a run names another. `protocol` is a `kenyon.Protocol` class or its
    "module:Class"; one of your own brings its Gymnasium environment as `entry_point`. `ranked_by` picks one
    of its metrics. Other keywords are this environment's defaults for settings.
    """
    try:
        gym.envs.registration.parse_env_id(id)
    except gym.error.Error, TypeError:
        raise UserError(f"An environment's id looks like 'lab/Halves-v0', not {id!r}.") from None
    if id in BUILT_IN or (id in gym.registry and id not in _environments):
        raise UserError(f"{id} is taken. Choose an id in a namespace of your own, such as 'lab/Halves-v0'.")
    if isinstance(data, os.PathLike) or (isinstance(data, str) and data != Path(data).stem):
        data = Path(data).expanduser().absolute()
    declared = {"data_set": data, "scenario": scenario, "default_backbone": backbone}
    parts = {name: part for name, part in declared.items() if part is not None}
    environment = Environment(id, description, protocol, parts, settings, tuple(published), ranked_by)
    if environment.has_classes and isinstance(scenario, str):
        settings["scenario"] = parts.pop("scenario")
    elif environment.has_classes and scenario is not None:
        settings["scenario"] = None
        settings.setdefault("class_order", "natural")  # so that the scenario sees the data's own labels
    keywords = settings | parts
    if environment.has_classes and entry_point is None:
        (entry_point, vector_entry_point), keywords = CLASS_VIEWS, parts | {"defaults": settings}
    gym.registry.pop(id, None)
    if entry_point is not None:
        # The tests run Gymnasium's full checker; its passive one would only slow every step.
        options: dict[str, Any] = {"disable_env_checker": True, "kwargs": keywords}
        gym.register(id, entry_point, vector_entry_point=vector_entry_point, **options)
    _environments[id] = environment


def find_plugins() -> None:
    """Run the entry points of installed packages. What is registered before this call is built in."""
    BUILT_IN.update(_environments)
    if any(map(_mentions_plugins, sys.path)):
        from importlib.metadata import entry_points

        _unloaded_plugins.extend(entry_points(group=PLUGIN_GROUP))
        _load_plugins()


def environments() -> dict[str, Environment]:
    for name, error in _load_plugins().items():
        warnings.warn(f"The plug-in {name} failed to load: {type(error).__name__}: {error}", stacklevel=2)
    return dict(_environments)


def find_env(name: str) -> Environment:
    """The environment with this id. `kenyon:` and `kenyon/` may be left out."""
    if not isinstance(name, str):
        raise UserError(
            f"Name the environment by its id, such as 'kenyon/SplitDigits-v0', and not as {name!r}. "
            "kenyon.register_env gives an id to your own."
        )
    name = name.removeprefix("kenyon:")
    env_id = name if "/" in name or name in _environments else f"kenyon/{name}"
    if env_id not in _environments and env_id not in environments():
        raise unknown_name("environment", env_id, _environments)
    return _environments[env_id]


def _mentions_plugins(folder: str) -> bool:
    """A quick look, because importlib.metadata would add a fifth to the time of a first `gym.make`."""
    with suppress(OSError):
        for name in os.listdir(folder or "."):  # noqa: PTH208
            if name.endswith("-info"):
                with suppress(OSError), open(f"{folder or '.'}/{name}/entry_points.txt", "rb") as file:  # noqa: PTH123
                    if PLUGIN_GROUP.encode() in file.read():
                        return True
    return False


def _load_plugins() -> dict[str, BaseException]:
    """One that fails is tried again later: it may have been half imported, and be importing kenyon."""
    failures: dict[str, BaseException] = {}
    for point in list(_unloaded_plugins):
        _unloaded_plugins.remove(point)
        try:
            if callable(register := point.load()):
                register()
        except (Exception, SystemExit) as error:  # someone else's code can raise anything
            _unloaded_plugins.append(point)
            failures[point.name] = error
    return failures
