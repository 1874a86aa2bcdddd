"""Showing test samples through the same Gymnasium wrappers as the training samples."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorObservationWrapper, VectorWrapper

from kenyon.data.errors import UserError


def wrappers_around(env: Any) -> list[Any]:
    """The wrappers through which `env.reset` is being called, innermost first.

    Gymnasium gives an environment no way to know them, so they are read off the call stack.
    """
    found: list[Any] = []
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        caller = frame.f_locals.get("self") if frame.f_code.co_name in ("reset", "step") else None
        if isinstance(caller, gym.Wrapper | VectorWrapper) and caller not in found:
            inner = [caller.unwrapped, *(one.unwrapped for one in getattr(caller.unwrapped, "envs", ()))]
            found += [caller] * (env in inner)
    return found


def through(wrappers: list[Any]) -> Callable[[np.ndarray], np.ndarray]:
    """What the wrappers make of a batch. Copies do the work, so no running mean learns from a test."""
    copies: list[Any] = []
    for wrapper in wrappers:
        if isinstance(wrapper, gym.ObservationWrapper | VectorObservationWrapper):
            copies.append(copy.deepcopy(wrapper, {id(wrapper.env): wrapper.env}))
            if hasattr(wrapper, "update_running_mean"):
                copies[-1].update_running_mean = False
        elif wrapper.observation_space != wrapper.env.observation_space:
            raise UserError(
                f"test cannot show single samples through {type(wrapper).__name__}, which is no "
                "ObservationWrapper. Use env.unwrapped.stream.test_set(index), and transform it yourself."
            )

    def transform(batch: np.ndarray) -> np.ndarray:
        for wrapper in copies:
            if isinstance(wrapper, gym.ObservationWrapper):
                batch = np.array([wrapper.observation(sample) for sample in batch])
            else:  # a vector wrapper takes exactly one sample for each environment
                steps = np.resize(
                    batch, (-(-len(batch) // wrapper.num_envs), wrapper.num_envs, *batch.shape[1:])
                )
                batch = np.concatenate([np.array(wrapper.observations(step)) for step in steps])[: len(batch)]
        return batch

    return transform
