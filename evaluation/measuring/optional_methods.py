"""An agent's optional methods, with what they return checked."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from kenyon.envs import UserError
from kenyon.evaluation.protocols.trial import Arrays


def can_resume(agent: Any) -> bool:
    """A torch module's inherited pair leaves out the optimiser and any buffer, so it does not count."""
    methods = [getattr(agent, name, None) for name in ("state_dict", "load_state_dict")]
    return all(method and not method.__module__.startswith("torch.") for method in methods)


def weights_of(agent: Any) -> Arrays | None:
    """The agent's `state_dict` as NumPy arrays, which may share its memory."""
    if not getattr(agent, "state_dict", None):
        return None
    state = agent.state_dict()
    if not isinstance(state, Mapping):
        raise UserError(f"state_dict returned a {type(state).__name__}. Return a flat dict of arrays.")
    return {str(name): _array(name, value) for name, value in state.items()}


def summary_of(agent: Any) -> dict[str, float]:
    summary = agent.summary() if hasattr(agent, "summary") else {}
    try:
        numbers = {str(name): float(value) for name, value in summary.items()}
    except AttributeError, TypeError, ValueError:
        raise UserError("summary must return a dict of single numbers.") from None
    # JSON has no NaN, and a diverged scalar is no reason to lose a finished run.
    return {name: value for name, value in numbers.items() if math.isfinite(value)}


def _array(name: str, value: Any) -> np.ndarray:
    if hasattr(value, "detach"):  # a tensor; NumPy has no bfloat16
        value = (value.float() if "bfloat16" in str(value.dtype) else value).detach().cpu()
    array = np.asarray(value, order="C")
    if array.dtype.kind not in "biuf":
        raise UserError(
            f"state_dict()[{name!r}] is a {type(value).__name__}, not an array of numbers. "
            "Return a flat dict of arrays."
        )
    return array
