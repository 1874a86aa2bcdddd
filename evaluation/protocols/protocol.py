"""What a protocol declares: its version, settings and metrics, how a seed is run, and its checks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from kenyon.agents.loading import load_object
from kenyon.envs import UserError, unknown_name
from kenyon.envs.catalogue import Environment
from kenyon.envs.settings import Settings, settings_from
from kenyon.evaluation.protocols.trial import Trial
from kenyon.leaderboard.schema import MetricInfo, ProtocolInfo, Run

# Seeds for tuning on a generated stream, which has no split to hold out.
FIRST_TUNING_SEED = 1_000_000

MEMORY = MetricInfo(
    name="memory_bytes",
    heading="Memory",
    meaning="Peak size of everything the agent holds",
    format="bytes",
    lower_is_better=True,
)
SECONDS = MetricInfo(
    name="seconds",
    heading="Time",
    meaning="For one seed, on the submitter's machine",
    format="seconds",
    lower_is_better=True,
)


@dataclass(frozen=True)
class Outcome:
    """What a seed gave. The evaluator adds `memory_bytes` and `seconds` to the metrics."""

    agent: Any  # whose weights and summary are kept
    metrics: dict[str, float]
    run: Callable[..., Run] = Run  # makes the seed's record from the fields that every run has


class Protocol(Settings):
    """A subclass names its metrics, declares its settings as attributes, and defines `run`."""

    name: ClassVar[str]  # what an agent lists in `tasks`
    version: ClassVar[int] = 1  # raise it when results can no longer share a table with earlier ones
    metrics: ClassVar[tuple[MetricInfo, ...]]  # the first one ranks
    optional_metrics: ClassVar[tuple[MetricInfo, ...]] = ()  # which only some runs have
    breaks_ties: ClassVar[tuple[str, ...]] = ()  # metrics that decide between equal candidates of a sweep
    training_limits: ClassVar[tuple[str, ...]] = ()  # settings that split no table

    def run(self, trial: Trial) -> Outcome:
        """Train and test one seed's agent, which `trial.make_agent` builds."""
        raise NotImplementedError

    def checks(self, trial: Trial) -> dict[str, Callable[[], None]]:
        """What `kenyon check` runs, by title. Each raises at a fault. The others rest on the first two."""

        def repeats() -> None:
            if self.run(trial).metrics != self.run(trial).metrics:
                raise UserError("Two runs of one seed came out different. Draw all randomness from `seed`.")

        def keeps_the_rules() -> None:
            trial.weigh(self.run(trial).agent)
            if trial.unranked:
                raise UserError(" ".join(trial.unranked))

        return {"runs, and keeps the protocol's rules": keeps_the_rules, "one seed repeats": repeats}

    @classmethod
    def declared(cls, environment: Environment) -> list[type[Settings]]:
        """The classes that declare the environment's settings."""
        return [cls]

    @classmethod
    def open(cls, environment: Environment, settings: Mapping[str, Any], device: str) -> Self:
        """Check the settings, which include the environment's own defaults, and load any data."""
        return settings_from(settings, cls)[0]

    @classmethod
    def defaults_of(cls, environment: Environment) -> dict[str, Any]:
        declared = {k: v for owner in cls.declared(environment) for k, v in owner.defaults().items()}
        return declared | dict(environment.settings)

    @classmethod
    def info(cls) -> ProtocolInfo:
        own = {metric.name: metric for metric in (*cls.metrics, *cls.optional_metrics)}
        return ProtocolInfo(
            name=cls.name,
            version=cls.version,
            metrics=[*own.values(), *(metric for metric in (MEMORY, SECONDS) if metric.name not in own)],
            ranked_by=cls.metrics[0].name,
            training_limits=list(cls.training_limits),
        )

    @classmethod
    def tuning_seeds(cls, seeds: Sequence[int]) -> list[int]:
        return [FIRST_TUNING_SEED + seed for seed in seeds]

    @property
    def dataset(self) -> Any:
        """The data that was read, or None for a generated stream."""
        return None

    def in_effect(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Every setting as an entry records it: with what was left to the data filled in."""
        return dict(settings)

    def fingerprint(self) -> str | None:
        """Equal where agents are shown the same samples."""
        return self.dataset and self.dataset.fingerprint

    def check_seeds(self, seeds: Sequence[int]) -> None:
        """Refuse, before any training, seeds that cannot make one entry."""

    def unranked(self) -> str | None:
        """Why no entry with these settings can be ranked."""
        return None


def protocol_of(environment: Environment) -> type[Protocol]:
    named = environment.protocol
    cls: Any = load_object(named) if isinstance(named, str) else named
    if not (
        isinstance(cls, type)
        and issubclass(cls, Protocol)
        and hasattr(cls, "name")
        and hasattr(cls, "metrics")
    ):
        raise UserError(
            f"The protocol of {environment.id} must subclass kenyon.Protocol, with a name and metrics."
        )
    return _ranked_by(cls, environment.ranked_by) if environment.ranked_by else cls


def _ranked_by(cls: type[Protocol], name: str) -> type[Protocol]:
    if name not in (names := [metric.name for metric in cls.metrics]):
        raise unknown_name("metric to rank by", name, names)
    metrics = tuple(sorted(cls.metrics, key=lambda metric: metric.name != name))
    return type(cls.__name__, (cls,), {"metrics": metrics})
