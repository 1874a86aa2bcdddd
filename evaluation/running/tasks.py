"""From an environment's id and settings to the protocol that evaluates agents on it."""

from typing import Any

from kenyon.envs import unknown_name
from kenyon.envs.catalogue import ENVIRONMENTS
from kenyon.evaluation.protocols.classes.protocol import ClassTask
from kenyon.evaluation.protocols.scenes.protocol import SceneTask

# Each has `params` (every setting, and no path), `fingerprint`, `unranked` and `run(trial)`.
Task = ClassTask | SceneTask


def task_defaults(env_id: str) -> dict[str, Any]:
    environment = ENVIRONMENTS[env_id]
    if environment.task == "classes":
        return ClassTask.defaults(**environment.kwargs)
    return SceneTask.defaults(**environment.kwargs)


def open_task(env_id: str, settings: dict[str, Any], device: str) -> Task:
    """Check the settings and load the data, embedding it if the cache does not have it."""
    environment, defaults = ENVIRONMENTS[env_id], task_defaults(env_id)
    for name in sorted(settings.keys() - defaults.keys()):
        raise unknown_name("environment setting", name, defaults)
    if environment.task == "classes":
        return ClassTask(environment.kwargs["builtin"], defaults | settings, device)
    return SceneTask(**environment.kwargs, device=device, **settings)


class LastTask:
    """Keeps the task that was opened last, so that consecutive runs load their data once."""

    def __init__(self) -> None:
        self._held: tuple[str, Task] | None = None

    def open(self, env_id: str, settings: dict[str, Any], device: str) -> Task:
        key = repr((env_id, sorted(settings.items())))
        if self._held is None or self._held[0] != key:
            self._held = None  # free the old data before loading the new
            self._held = key, open_task(env_id, settings, device)
        return self._held[1]
