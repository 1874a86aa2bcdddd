"""From an environment's id and settings to the protocol that evaluates agents on it."""

from typing import Any, Protocol

from kenyon.envs import UserError
from kenyon.envs.registration import ENVIRONMENTS
from kenyon.evaluation.trial import Outcome, Trial


class Task(Protocol):
    @property
    def params(self) -> dict[str, Any]:
        """Every setting, defaults included, and no path."""

    @property
    def fingerprint(self) -> str | None: ...

    @property
    def unranked(self) -> str | None: ...

    def run(self, trial: Trial) -> Outcome: ...


def task_defaults(env_id: str) -> dict[str, Any]:
    environment = ENVIRONMENTS[env_id]
    if environment.task == "classes":
        from kenyon.evaluation.classes import ClassTask

        return ClassTask.defaults(**environment.kwargs)
    from kenyon.evaluation.scenes import SceneTask

    return SceneTask.defaults(**environment.kwargs)


def open_task(env_id: str, settings: dict[str, Any], device: str) -> Task:
    """Check the settings and load the data, embedding it if the cache does not have it."""
    environment = ENVIRONMENTS[env_id]
    if environment.task == "classes":
        from kenyon.evaluation.classes import ClassTask

        return ClassTask(environment.kwargs["builtin"], task_defaults(env_id), settings, device)
    from kenyon.evaluation.scenes import SceneTask

    if "variant" in settings:
        raise UserError("variant is not a setting. Each variant has its own environment: see `kenyon list`.")
    return SceneTask(**environment.kwargs, **settings)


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
