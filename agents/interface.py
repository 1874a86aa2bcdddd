"""What the evaluator asks of an agent. No base class is needed: two methods are enough."""

import dataclasses
import inspect
import math
import typing
from annotationlib import Format
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple, Protocol

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from kenyon.data.errors import UserError, unknown_name
from kenyon.envs.settings import Settings, help_of

_FROM_EVALUATOR = ("seed", "device")
_LENIENT = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)


class Agent(Protocol):
    """Built as `Agent(observation_space, action_space, seed=..., **settings)`.

    Optional: the class attributes `tasks`, `version`, `display_name`, `reference`, `unranked` and
    `fingerprints`, and the methods `state_dict`, `load_state_dict` and `summary`.
    """

    def learn(self, experience: Any) -> None: ...

    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]: ...


class Setting(NamedTuple):
    annotation: Any
    default: Any  # inspect.Parameter.empty where there is none
    help: str = ""


def build_agent(
    cls: type,
    observation_space: Any,
    action_space: Any,
    *,
    seed: int,
    device: str,
    settings: Mapping[str, Any],
) -> Agent:
    where = {"device": device} if "device" in _constructor(cls)[0] else {}
    return cls(observation_space, action_space, seed=seed, **where, **settings)


def settings_of(cls: type) -> dict[str, Setting]:
    """The constructor's own keyword parameters, and its parents' where it passes on `**kwargs`."""
    settings = {
        name: setting for name, setting in _constructor(cls)[0].items() if name not in _FROM_EVALUATOR
    }
    for field in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
        if field.name in settings and callable(field.default_factory):
            settings[field.name] = settings[field.name]._replace(default=field.default_factory())
    for name, line in help_of(cls).items():
        if name in settings and line:
            settings[name] = settings[name]._replace(help=line)
    return settings


def checked_settings(cls: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, converted to the annotated types."""
    try:
        _signature(cls).bind_partial(None, None, seed=0)
    except TypeError:
        raise UserError(
            f"{cls.__name__} needs the constructor "
            "`def __init__(self, observation_space, action_space, *, seed)`, with any settings after seed."
        ) from None
    known, takes_any = settings_of(cls), _constructor(cls)[1]
    for name in given:
        if name in _FROM_EVALUATOR:
            raise UserError(f"{name} is not a setting: use --{'seeds' if name == 'seed' else name}.")
        if name not in known and not takes_any:
            raise unknown_name(f"{cls.__name__} setting", name, known)
    for name, setting in known.items():
        if setting.default is inspect.Parameter.empty and name not in given:
            raise UserError(f"{cls.__name__} has no default for {name}. Give one: --set {name}=VALUE.")
    converted = {name: _converted(name, value, known.get(name)) for name, value in given.items()}
    return cls.checked(converted) if issubclass(cls, Settings) else converted


def _described(annotation: Any) -> str:
    """The help in `Annotated[float, pydantic.Field(description=...)]`."""
    return " ".join(
        filter(None, (getattr(note, "description", "") for note in getattr(annotation, "__metadata__", ())))
    )


def _converted(name: str, value: Any, setting: Setting | None) -> Any:
    value = value.tolist() if isinstance(value, np.generic) else value
    try:
        if setting is not None:
            value = _validated(setting, value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Input ").removeprefix("Value error, ")
        raise UserError(f"The setting {name} cannot be {value!r}: it {reason}.") from None
    if isinstance(value, float) and math.isnan(value):
        raise UserError(f"The setting {name} cannot be NaN.")
    return value


def _validated(setting: Setting, value: Any) -> Any:
    annotation = setting.annotation
    if annotation is inspect.Parameter.empty:
        # The default is the only hint, and a default of 0 does not rule out 0.5.
        hints: dict[type, Any] = {bool: bool, int: int | float, float: float, str: str}
        annotation = None | hints.get(type(setting.default), Any)
    adapter = TypeAdapter(list[annotation], config=_LENIENT)  # type: ignore[valid-type]
    # A path stands for its text, and one value for a list of one.
    for form in (value, str(value) if isinstance(value, PurePath) else [value]):
        with suppress(ValidationError):
            return adapter.validate_python([form])[0]
    return adapter.validate_python([value])  # raises, about the value as it was given


def _signature(function: Any) -> inspect.Signature:
    """An annotation may name what is imported only for type checking."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def _constructor(cls: type) -> tuple[dict[str, Setting], bool]:
    """Its parameters after the two spaces, and whether it takes any other."""
    found: dict[str, Setting] = {}
    constructors = [vars(base)["__init__"] for base in cls.__mro__ if "__init__" in vars(base)]
    for constructor in filter(inspect.isfunction, constructors):
        parameters = list(_signature(constructor).parameters.values())
        if constructor is not constructors[0] and constructor.__module__.startswith(("torch.", "typing")):
            break
        try:
            hints = typing.get_type_hints(constructor, include_extras=True)
        except NameError, TypeError:  # a name imported only for type checking
            hints = {}
        for position, parameter in enumerate(parameters):
            kind = parameter.kind
            if kind is parameter.KEYWORD_ONLY or (kind is parameter.POSITIONAL_OR_KEYWORD and position > 2):
                annotation = hints.get(parameter.name, inspect.Parameter.empty)
                found.setdefault(
                    parameter.name, Setting(annotation, parameter.default, _described(annotation))
                )
        if parameters[-1].kind is not inspect.Parameter.VAR_KEYWORD:
            return found, False
    return found, True
