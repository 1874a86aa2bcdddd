from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pytest
import torch
from pydantic import Field

from kenyon.agents.interface import checked_settings, settings_of
from kenyon.envs import UserError


class Parent(torch.nn.Module):
    def __init__(
        self, observations, actions, seed, rate=0.1, steps=0, *, device="cpu", verbose=False, extra=None
    ): ...


class Child(Parent):
    def __init__(
        self,
        *spaces,
        rate: Annotated[float, Field(gt=0)] = 0.5,
        widths: tuple[int, ...] = (4,),
        rule: Literal["a", "m"] = "a",
        label: str | None = None,
        **rest,
    ): ...


def test_settings_include_those_passed_on_to_a_parent():
    defaults = {name: setting.default for name, setting in settings_of(Child).items()}
    own = {"rate": 0.5, "widths": (4,), "rule": "a", "label": None}
    assert defaults == own | {"steps": 0, "verbose": False, "extra": None}


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("rate", 1, 1.0),
        ("rate", ".5", 0.5),
        ("rate", np.float32(2), 2.0),
        ("widths", [4, 3], (4, 3)),
        ("widths", 7, (7,)),
        ("label", 5, "5"),
        ("label", Path("x"), "x"),
        ("steps", 0.5, 0.5),
        ("steps", 2, 2),
        ("verbose", "no", False),
        ("extra", {"a": [1]}, {"a": [1]}),
    ],
)
def test_values_get_the_annotated_type(name, given, expected):
    value = checked_settings(Child, {name: given})[name]
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"rat": 1}, "Did you mean 'rate'"),
        ({"rate": -1}, "rate cannot be -1: it should be greater than 0"),
        ({"rate": "fast"}, "valid number"),
        ({"steps": float("nan")}, "NaN"),
        ({"rule": "x"}, "'a' or 'm'"),
        ({"widths": [1.5]}, "integer"),
        ({"seed": 1}, "--seeds"),
    ],
)
def test_bad_settings_are_named(given, message):
    with pytest.raises(UserError, match=message):
        checked_settings(Child, given)


def test_bad_constructors_are_named():
    class NoSeed:
        def __init__(self, observation_space, action_space): ...

    class Needy:
        def __init__(self, observation_space, action_space, *, seed, size): ...

    for cls, message in ((NoSeed, r"\*, seed\)"), (object, r"\*, seed\)"), (Needy, "--set size=VALUE")):
        with pytest.raises(UserError, match=message):
            checked_settings(cls, {})


def test_an_annotation_may_name_what_is_imported_only_for_type_checking():
    class Typed:
        def __init__(self, observations: Box, actions, *, seed, rate=0.1): ...  # noqa: F821

    assert list(settings_of(Typed)) == ["rate"]
    assert checked_settings(Typed, {"rate": "0.5"}) == {"rate": 0.5}
