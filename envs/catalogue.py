"""Every environment, registered by string so that importing kenyon loads none of them."""

from typing import Any, NamedTuple

import gymnasium as gym

from kenyon.data.errors import unknown_name


class Environment(NamedTuple):
    task: str
    kwargs: dict[str, Any]
    description: str


def _scenes(variant: str, description: str) -> Environment:
    return Environment("scenes", {"variant": variant}, description)


def _classes(builtin: str | None, experiences: int | None, description: str) -> Environment:
    return Environment("classes", {"builtin": builtin, "experiences": experiences}, description)


ENVIRONMENTS = {
    "kenyon/SceneDetection-v0": _scenes("standard", "Was this scene shown R scenes ago? No label leak"),
    "kenyon/SceneDetectionPaper-v0": _scenes("paper", "The paper's stream and promotion rule"),
    "kenyon/SceneDetectionNoisy-v0": _scenes("noisy", "Repeats come with fresh noise, at any lag"),
    "kenyon/Familiarity-v0": _scenes("single", "One frame per scene: the HebbFF task"),
    "kenyon/ImageFamiliarity-v0": _scenes("images", "Familiarity on embeddings of real images"),
    "kenyon/SplitCIFAR100-v0": _classes("cifar100", 25, "CIFAR-100 as 25 experiences of 4 classes"),
    "kenyon/SplitCIFAR10-v0": _classes("cifar10", 5, "CIFAR-10 as 5 experiences of 2 classes"),
    "kenyon/SplitDigits-v0": _classes("digits", 5, "8×8 digits as 5 experiences of 2; needs no download"),
    "kenyon/ClassIncremental-v0": _classes(None, None, "Your own images or features"),
}

_ENTRY_POINTS = {
    "scenes": ("kenyon.envs.scenes.gym_env:SceneEnv", "kenyon.envs.scenes.gym_env:SceneVectorEnv"),
    "classes": ("kenyon.envs.classes.gym_env:ClassEnv", "kenyon.envs.classes.gym_env:ClassVectorEnv"),
}


def register_environments() -> None:
    for env_id, environment in ENVIRONMENTS.items():
        single, vector = _ENTRY_POINTS[environment.task]
        # The tests run Gymnasium's full checker; its passive one would only slow every step.
        gym.register(
            env_id,
            single,
            vector_entry_point=vector,
            disable_env_checker=True,
            kwargs=dict(environment.kwargs),
        )


def full_env_id(name: str) -> str:
    """The registered id, for a name given with or without `kenyon:` and `kenyon/`."""
    env_id = "kenyon/" + name.removeprefix("kenyon:").removeprefix("kenyon/")
    if env_id not in ENVIRONMENTS:
        raise unknown_name("environment", env_id, ENVIRONMENTS)
    return env_id
