"""The entry: one JSON file per environment, agent and settings."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Discriminator, Field, JsonValue, Tag, model_validator

from kenyon.leaderboard.student import mean_and_margin

FORMAT = 1
MAX_SEEDS = 1000
# Far beyond any real figure, and small enough that no square or sum of figures overflows.
LARGEST = 10**18

Fraction = Annotated[float, Field(ge=0, le=1)]
Figure = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
Count = Annotated[int, Field(ge=0, le=LARGEST)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Text = Annotated[str, Field(max_length=100_000)]
Settings = Annotated[dict[Name, JsonValue], Field(max_length=200)]
# No folder part, so that an entry cannot point at a file elsewhere.
WeightsName = Annotated[str, Field(max_length=255, pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+-]*\.safetensors$")]


class Record(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, populate_by_name=True, serialize_by_alias=True
    )


class Env(Record):
    id: Name
    params: Settings
    data: Name | None = Field(description="Fingerprint of the data, or null for a generated stream.")


class Agent(Record):
    name: Name
    params: Settings
    code: Name = Field(description="Hash of the agent's source.")


class Metric(Record):
    mean: float
    ci95: tuple[float, float] | None = Field(description="Student's t over seeds; null for one seed.")
    values: list[Figure] = Field(min_length=1, max_length=MAX_SEEDS)

    @property
    def margin(self) -> float | None:
        """Half the width of the interval."""
        return None if self.ci95 is None else (self.ci95[1] - self.ci95[0]) / 2

    @model_validator(mode="after")
    def _follows_from_values(self) -> Self:
        mean, margin = mean_and_margin(self.values)
        if not _close([self.mean], [mean]):
            raise ValueError(f"the mean is given as {self.mean:g}, but that of the values is {mean:g}")
        if not _close(list(self.ci95 or ()), [] if margin is None else [mean - margin, mean + margin]):
            raise ValueError("ci95 is not the 95 % t interval of the values")
        return self


def _close(given: list[float], expected: list[float]) -> bool:
    return len(given) == len(expected) and all(
        math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-6) for a, b in zip(given, expected, strict=True)
    )


class Run(Record):
    """What one seed gave."""

    seed: int
    memory: dict[Text, Count] = Field(description="Bytes by attribute of the agent, or by part of its state.")
    summary: dict[Name, float] = {}
    weights: WeightsName | None = Field(default=None, description="A safetensors file beside the entry.")
    cpu_seconds: float = Field(default=0.0, ge=0)


class ClassRun(Run):
    accuracy_matrix: list[list[Fraction]] = Field(
        min_length=1, description="Row i: each experience up to i, after i."
    )
    class_order: list[Text] = Field(description="The original class behind each label.")
    test_sizes: list[Count] = Field(description="Test samples in each experience.")

    @model_validator(mode="after")
    def _is_triangular(self) -> Self:
        if [len(row) for row in self.accuracy_matrix] != list(range(1, len(self.test_sizes) + 1)):
            raise ValueError("accuracy_matrix needs rows of 1, 2, 3… values, one row for each of test_sizes")
        return self


class Level(Record):
    interval: Count
    frames_trained: Count


class SceneRun(Run):
    levels: list[Level] = Field(description="Each level passed, with the training it had taken.")
    accuracy_by_interval: list[tuple[Count, Fraction]] = Field(description="Of the weights kept at r_max.")
    ended_by: Literal["budget", "patience", "confirmations", "max_interval"]


class Provenance(Record):
    versions: dict[Name, Name]
    hardware: Text
    date: Name
    command: Text


def _task_of(runs: Any) -> str:
    """Picks the kind of run first, so that an error is reported against that kind alone."""
    first = runs[0] if isinstance(runs, list) and runs else None
    is_scene = isinstance(first, SceneRun) or (isinstance(first, dict) and "levels" in first)
    return "scenes" if is_scene else "classes"


class Entry(Record):
    """One agent with one set of settings on one environment, over one or more seeds."""

    format: Literal[1] = Field(default=1, alias="schema")
    env: Env
    agent: Agent
    seeds: list[int] = Field(min_length=1, max_length=MAX_SEEDS)
    metrics: dict[Name, Metric] = Field(max_length=100)
    runs: Annotated[
        Annotated[list[ClassRun], Tag("classes")] | Annotated[list[SceneRun], Tag("scenes")],
        Discriminator(_task_of),
    ]
    provenance: Provenance
    unranked: Text | None = Field(default=None, description="Why the evaluator lists it without a rank.")

    @property
    def task(self) -> str:
        """Either "classes" or "scenes"."""
        return _task_of(self.runs)

    @property
    def headline(self) -> str:
        """The metric that ranks this entry."""
        return "r_max" if self.task == "scenes" else "final_accuracy"

    @property
    def score(self) -> Metric:
        return self.metrics[self.headline]

    @property
    def memory_bytes(self) -> float:
        return self.metrics["memory_bytes"].mean

    @property
    def is_validation(self) -> bool:
        return self.env.params.get("split") == "validation"

    @property
    def hit_max_interval(self) -> bool:
        """Whether r_max is only a lower bound."""
        return any(isinstance(run, SceneRun) and run.ended_by == "max_interval" for run in self.runs)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(set(self.seeds)) != len(self.seeds):
            raise ValueError("a seed is listed twice")
        if [run.seed for run in self.runs] != self.seeds:
            raise ValueError("runs must hold one run for each of seeds, in the same order")
        if len({len(run.test_sizes) for run in self.runs if isinstance(run, ClassRun)}) > 1:
            raise ValueError("the runs differ in their number of experiences")
        for name, metric in self.metrics.items():
            if len(metric.values) != len(self.seeds):
                raise ValueError(f"{name} has {len(metric.values)} values for {len(self.seeds)} seeds")
        for name in (self.headline, "memory_bytes"):
            if name not in self.metrics:
                raise ValueError(f"metrics lacks {name}")
            if min(self.metrics[name].values) < 0:
                raise ValueError(f"{name} is negative")
        if self.task == "classes" and max(self.score.values) > 1:
            raise ValueError("final_accuracy is above 1; accuracies are fractions")
        return self
