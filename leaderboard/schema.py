"""The entry: one agent with one set of settings on one environment, as one JSON file."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, JsonValue, Tag, model_validator

from kenyon.leaderboard.migration import migrated
from kenyon.leaderboard.runs import (
    MAX_SEEDS,
    ClassRun,
    Count,
    Figure,
    Name,
    Provenance,
    Record,
    Run,
    SceneRun,
    Text,
)
from kenyon.leaderboard.runs import Level as Level
from kenyon.leaderboard.runs import pack_bits as pack_bits
from kenyon.leaderboard.statistics import Metric, estimate, summarise

FORMAT = 2
SEEDS_FOR_A_RANK = 5

Settings = Annotated[dict[Name, JsonValue], Field(max_length=200)]


class MetricInfo(Record):
    """How a protocol describes one of its metrics: its column's heading, its meaning and its format."""

    name: Name
    heading: Name
    meaning: Text = ""
    format: Literal["fraction", "decimal", "count", "bytes", "seconds"] = "fraction"
    lower_is_better: bool = False
    in_table: bool = True


class ProtocolInfo(Record):
    """All that a board needs to know of a protocol, so that it can rank one that is not installed."""

    name: Name
    version: Count
    metrics: list[MetricInfo] = Field(max_length=100)
    ranked_by: Name
    training_limits: list[Name] = Field(default=[], description="Settings that split no table.")

    @property
    def sign(self) -> int:
        """1 where a higher score is better, and −1 where a lower one is."""
        return -1 if self.describe(self.ranked_by).lower_is_better else 1

    def describe(self, metric: str) -> MetricInfo:
        """The protocol's description of a metric, or else a plain one."""
        if known := next((info for info in self.metrics if info.name == metric), None):
            return known
        if metric == "memory_bytes":
            return MetricInfo(name=metric, heading="Memory", format="bytes", lower_is_better=True)
        heading = metric.replace("_", " ").capitalize()[:200]
        return MetricInfo(name=metric, heading=heading, format="decimal", in_table=False)

    def share_metric(self, run: Run) -> str | None:
        """The metric that is the share of test samples that were right (or wrong, if lower is better)."""
        if isinstance(run, ClassRun):
            return "final_accuracy"
        return self.ranked_by if run.tested and self.describe(self.ranked_by).format == "fraction" else None

    @model_validator(mode="after")
    def _describes_its_ranking(self) -> Self:
        names = [info.name for info in self.metrics]
        if self.ranked_by not in names or len(set(names)) < len(names):
            raise ValueError(f"metrics must describe {self.ranked_by}, which ranks, and no metric twice")
        return self


class Reference(Record):
    """A published figure of the ranking metric, from its authors' own runs."""

    method: Name
    value: Figure
    source: Text

    @property
    def label(self) -> str:
        return f"Paper, {self.method}: {self.value:g}"


class Env(Record):
    id: Name
    params: Settings
    data: Name | None = Field(description="Fingerprint of the data, or null for a generated stream.")
    backbone_revision: Name | None = Field(default=None, description="Of the weights that made the features.")
    changed: Settings = Field(default={}, description="The settings that differ from the defaults.")
    description: Text = ""
    other_data: bool = Field(default=False, description="The user's data, in place of the environment's own.")
    references: list[Reference] = Field(default=[], max_length=100)


class Agent(Record):
    name: Name
    params: Settings
    changed: Settings = Field(default={}, description="The settings that differ from the defaults.")
    version: Count | None = Field(default=None, description="Raised by its author when results change.")
    code: Name | None = Field(default=None, description="A short label of outside code.")
    display_name: Text | None = None
    description: Text | None = None
    reference: Text | None = None


def _kind_of(runs: Any) -> str:
    """Picks the kind of run first, so that an error is reported against that kind alone."""
    first = runs[0] if isinstance(runs, list) and runs else None
    fields = dict(first) if isinstance(first, dict | Run) else {}
    return "scenes" if "levels" in fields else "classes" if "test_sizes" in fields else "plain"


def _close(given: Sequence[float] | None, expected: Sequence[float] | None) -> bool:
    if given is None or expected is None:
        return given is expected
    return all(math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-6) for a, b in zip(given, expected, strict=True))


class Entry(Record):
    """One agent with one set of settings on one environment, over one or more seeds."""

    format: Literal[2] = Field(default=2, alias="schema")
    env: Env
    agent: Agent
    protocol: ProtocolInfo
    seeds: list[int] = Field(min_length=1, max_length=MAX_SEEDS)
    metrics: dict[Name, Metric] = Field(max_length=100)
    runs: Annotated[
        Annotated[list[ClassRun], Tag("classes")]
        | Annotated[list[SceneRun], Tag("scenes")]
        | Annotated[list[Run], Tag("plain")],
        Discriminator(_kind_of),
    ]
    provenance: Provenance
    unranked: Text | None = Field(default=None, description="Why the evaluator lists it without a rank.")
    suite_runs: list[Text] = Field(default=[], description="The names of the suite runs that made it.")

    @classmethod
    def of(
        cls,
        *,
        env: Env,
        agent: Agent,
        protocol: ProtocolInfo,
        runs: Sequence[Run],
        values: Mapping[str, Iterable[float]],
        provenance: Provenance,
        unranked: str | None = None,
        suite_runs: Iterable[str] = (),
    ) -> Self:
        """The entry of these runs. `values` holds, for each metric, one value for each run."""
        return cls(
            env=env,
            agent=agent,
            protocol=protocol,
            seeds=[run.seed for run in runs],
            metrics=estimate(protocol, runs, {name: list(numbers) for name, numbers in values.items()}),
            runs=list(runs),
            provenance=provenance,
            unranked=unranked,
            suite_runs=list(suite_runs),
        )

    @property
    def task(self) -> str:
        """The protocol's name, such as "classes" or "scenes"."""
        return self.protocol.name

    @property
    def headline(self) -> str:
        """The metric that ranks this entry."""
        return self.protocol.ranked_by

    @property
    def score(self) -> Metric:
        return self.metrics[self.headline]

    def estimate(self) -> Metric:
        """`score` as tables show it."""
        return self.estimates([self.headline])[self.headline]

    def estimates(self, names: Iterable[str] | None = None) -> dict[str, Metric]:
        """The metrics as tables show them: an interval from format 1 is widened to count the test set."""
        values: dict[str, Sequence[float]] = {n: self.metrics[n].values for n in names or self.metrics}
        return estimate(self.protocol, self.runs, values)

    @property
    def metric_infos(self) -> list[MetricInfo]:
        """A description of each metric that the entry holds: the ranking one, then the protocol's order."""
        names = [self.headline, *(info.name for info in self.protocol.metrics), *self.metrics]
        return [self.protocol.describe(name) for name in dict.fromkeys(names) if name in self.metrics]

    @property
    def repeatable_values(self) -> dict[str, list[float]]:
        """Each metric's value for each seed, less the times, which differ from one run to the next."""
        times = {"seconds", *(info.name for info in self.protocol.metrics if info.format == "seconds")}
        return {name: metric.values for name, metric in self.metrics.items() if name not in times}

    @property
    def memory_bytes(self) -> float:
        return self.metrics["memory_bytes"].mean

    @property
    def test_size(self) -> int | None:
        """None where each seed draws its own test samples."""
        return self.runs[0].test_size

    @property
    def has_standard_seeds(self) -> bool:
        """Whether the seeds are 0 to N − 1, and enough for a rank. Seeds that were picked could flatter."""
        return len(self.seeds) >= SEEDS_FOR_A_RANK and set(self.seeds) == set(range(len(self.seeds)))

    @property
    def is_validation(self) -> bool:
        return self.env.params.get("split") == "validation"

    @property
    def hit_max_interval(self) -> bool:
        """Whether r_max is only a lower bound."""
        return any(isinstance(run, SceneRun) and run.ended_by == "max_interval" for run in self.runs)

    @property
    def cut_short(self) -> bool:
        """Whether the budget ended a run, so that more training might have raised r_max."""
        return any(isinstance(run, SceneRun) and run.ended_by == "budget" for run in self.runs)

    @property
    def hand_built(self) -> str | None:
        """Why its memory is ranked apart from the learned ones."""
        return next(
            (run.hand_built for run in self.runs if isinstance(run, SceneRun) and run.hand_built), None
        )

    @model_validator(mode="before")
    @classmethod
    def _from_any_format(cls, fields: Any) -> Any:
        return migrated(fields)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        self._check_shape()
        self._check_figures()
        self._check_intervals()
        return self

    def _check_shape(self) -> None:
        if len(set(self.seeds)) != len(self.seeds):
            raise ValueError("a seed is listed twice")
        if [run.seed for run in self.runs] != self.seeds:
            raise ValueError("runs must hold one run for each of seeds, in the same order")
        if len({len(run.test_sizes) for run in self.runs if isinstance(run, ClassRun)}) > 1:
            raise ValueError("the runs differ in their number of experiences")
        if len({(run.tested, run.correct is None) for run in self.runs}) > 1:
            raise ValueError("the runs must have the same `tested`, and all or none of them `correct`")
        if self.task in ("classes", "scenes") and self.task != _kind_of(self.runs):
            raise ValueError(f"the runs are not those of the protocol {self.task}")
        for name, metric in self.metrics.items():
            if len(metric.values) != len(self.seeds):
                raise ValueError(f"{name} has {len(metric.values)} values for {len(self.seeds)} seeds")
        for name in (self.headline, "memory_bytes"):
            if name not in self.metrics:
                raise ValueError(f"metrics lacks {name}")

    def _check_figures(self) -> None:
        share = self.protocol.share_metric(self.runs[0])
        if share in self.metrics and not all(0 <= value <= 1 for value in self.metrics[share].values):
            raise ValueError(f"{share} is outside 0 to 1; accuracies are fractions")
        for index, run in enumerate(self.runs):
            figures = list(run.figures().items())
            if share and run.correct:
                right = run.correct_samples().mean()
                figures.append((share, 1 - right if self.protocol.describe(share).lower_is_better else right))
            for name, figure in figures:
                if name in self.metrics and not _close([given := self.metrics[name].values[index]], [figure]):
                    raise ValueError(f"{name} of seed {run.seed} is {given:g}, but its run gives {figure:g}")

    def _check_intervals(self) -> None:
        for name, expected in self.estimates().items():
            given = self.metrics[name]
            if not _close([given.mean], [expected.mean]):
                raise ValueError(
                    f"the mean of {name} is {given.mean:g}, but its values give {expected.mean:g}"
                )
            # Format 1 had no bits, and its intervals counted the seeds alone.
            if not _close(given.ci95, expected.ci95) and (
                self.runs[0].correct or not _close(given.ci95, summarise(given.values).ci95)
            ):
                raise ValueError(f"ci95 of {name} is not the 95 % interval of its runs")
