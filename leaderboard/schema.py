"""The entry: one JSON file per environment, agent and settings."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

Fraction = Annotated[float, Field(ge=0, le=1)]


class Record(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, populate_by_name=True, serialize_by_alias=True
    )


class Env(Record):
    id: str
    params: dict[str, JsonValue]
    data: str | None = Field(description="Fingerprint of the data, or null for a generated stream.")


class Agent(Record):
    name: str
    params: dict[str, JsonValue]
    code: str = Field(description="Hash of the agent's source.")


class Metric(Record):
    mean: float
    ci95: tuple[float, float] | None = Field(description="Student's t over seeds; null for one seed.")
    values: list[float]


class Run(Record):
    """What one seed gave."""

    seed: int
    memory: dict[str, int] = Field(description="Bytes by attribute of the agent, or by part of its state.")
    summary: dict[str, float] = {}
    weights: str | None = Field(None, description="Name of a safetensors file beside the entry.")
    cpu_seconds: float = 0.0


class ClassRun(Run):
    accuracy_matrix: list[list[Fraction]] = Field(description="Row i: each experience up to i, after i.")
    class_order: list[str] = Field(description="The original class behind each label.")
    test_sizes: list[int] = Field(description="Test samples in each experience.")


class Level(Record):
    interval: int
    frames_trained: int


class SceneRun(Run):
    levels: list[Level] = Field(description="Each level passed, with the training it had taken.")
    accuracy_by_interval: list[tuple[int, Fraction]] = Field(description="Of the weights kept at r_max.")
    ended_by: Literal["budget", "patience", "max_interval"]


class Provenance(Record):
    versions: dict[str, str]
    hardware: str
    date: str
    command: str


class Entry(Record):
    format: Literal[1] = Field(1, alias="schema")
    env: Env
    agent: Agent
    seeds: list[int]
    metrics: dict[str, Metric]
    runs: list[ClassRun] | list[SceneRun]
    provenance: Provenance
    unranked: str | None = Field(None, description="Why the evaluator lists this entry without a rank.")
