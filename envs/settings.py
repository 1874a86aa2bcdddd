"""The one way to declare a setting: of an agent, an environment, a scenario or a protocol.

It uses no validation library, because importing one would slow `gym.make`.
"""

import dataclasses
import operator
import typing
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Self, dataclass_transform

from kenyon.data.errors import UserError, unknown_name

_BOUNDS = {
    "ge": (operator.ge, "at least"),
    "gt": (operator.gt, "above"),
    "le": (operator.le, "at most"),
    "lt": (operator.lt, "below"),
}


def setting[Value](default: Value, help: str, **bounds: float) -> Value:
    """A field of a `Settings` class. `help` is its line in `kenyon list`; bounds are ge, gt, le and lt."""
    return dataclasses.field(default=default, metadata={"help": help, "bounds": bounds})


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
class Settings:
    """Makes every subclass a dataclass whose annotated attributes are its settings, checked when it is built.

    A subclass that only changes a default, as in `learning_rate: float = 0.3`, keeps the help and the bounds.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        inherited = getattr(cls, "__dataclass_fields__", {})
        dataclasses.dataclass(cls, kw_only=True, eq=False, repr=False)
        for field in _fields(cls).values():
            if not field.metadata and field.name in inherited:
                field.metadata = inherited[field.name].metadata

    def __new__(cls, *spaces: Any, **given: Any) -> Self:
        cls.checked(given)
        return super().__new__(cls)

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """`given` with each bounded number as its declared type. One that is out of bounds is refused."""
        fields = _fields(cls)
        return {name: _bounded(fields[name], v) if name in fields else v for name, v in given.items()}

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        return {name: field.default for name, field in _fields(cls).items()}


def settings_from(given: Mapping[str, Any], *classes: type[Settings]) -> list[Any]:
    """An instance of each class, with its share of the environment settings that a user gave."""
    known = [name for cls in classes for name in _fields(cls)]
    for name in sorted(given.keys() - set(known)):
        raise unknown_name("environment setting", name, known)
    return [cls(**cls.checked({k: v for k, v in given.items() if k in _fields(cls)})) for cls in classes]


def help_of(cls: type) -> dict[str, str]:
    """Each declared setting's line of help, with its bounds."""
    lines = {}
    for name, field in _fields(cls).items():
        bounds = field.metadata.get("bounds")
        lines[name] = field.metadata.get("help", "") + (f" ({_in_words(bounds)})" if bounds else "")
    return lines


def _fields(cls: Any) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else {}


def _bounded(field: dataclasses.Field[Any], value: Any) -> Any:
    bounds, kinds = field.metadata.get("bounds"), typing.get_args(field.type) or (field.type,)
    if not bounds or (value is None and type(None) in kinds):
        return value
    whole = int in kinds and float not in kinds
    if (
        isinstance(value, Real)
        and not isinstance(value, bool)
        and all(_BOUNDS[kind][0](value, limit) for kind, limit in bounds.items())
        and (not whole or isinstance(value, Integral) or float(value).is_integer())  # as in budget=1e8
    ):
        return int(typing.cast(int, value)) if whole else float(value)
    raise UserError(f"{field.name} must be a {'whole ' * whole}number, {_in_words(bounds)}, not {value!r}.")


def _in_words(bounds: Mapping[str, float]) -> str:
    return " and ".join(f"{_BOUNDS[kind][1]} {limit:,}" for kind, limit in bounds.items())
