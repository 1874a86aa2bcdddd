"""Which entries share a table, and their ranks within it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import JsonValue

from kenyon.leaderboard.labels import variants
from kenyon.leaderboard.schema import Entry, Env
from kenyon.leaderboard.statistics import excludes_zero, paired_difference
from kenyon.leaderboard.store import entry_name, file_name
from kenyon.leaderboard.text import canonical_json, format_setting, printable, shortened

SEEDS_FOR_A_RANK = 5
# These say how long an agent may train, not what it is asked.
TRAINING_LIMITS = ("budget", "patience")
# The main benchmark of each task opens the board, however many entries the others have.
FEATURED = {"kenyon/SplitCIFAR100-v0": 0, "kenyon/SceneDetection-v0": 1}


@dataclass(frozen=True)
class Row:
    entry: Entry
    variant: str  # what sets it apart from its namesakes in the table
    rank: int | None
    tied: bool

    @property
    def agent(self) -> str:
        return printable(self.entry.agent.name)

    @property
    def place(self) -> str:
        """Such as "3", or "3=" for a shared rank."""
        return "" if self.rank is None else f"{self.rank}{'=' if self.tied else ''}"

    @property
    def unranked(self) -> str:
        return why_unranked(self.entry)


@dataclass(frozen=True)
class Table:
    env: Env  # without the training limits
    variant: str  # what sets it apart from its environment's first table
    rows: list[Row]

    @property
    def entries(self) -> list[Entry]:
        return [row.entry for row in self.rows]

    @property
    def task(self) -> str:
        return self.rows[0].entry.task

    @property
    def name(self) -> str:
        """Safe in a path or a link."""
        return file_name([self.env.id.rpartition("/")[2]], table_key(self.rows[0].entry))

    @property
    def title(self) -> str:
        return printable(self.env.id.removeprefix("kenyon/")) + (f" ({self.variant})" if self.variant else "")

    @property
    def is_validation(self) -> bool:
        return self.rows[0].entry.is_validation

    @property
    def is_main(self) -> bool:
        return not self.variant

    @property
    def settings(self) -> dict[str, str]:
        return _shown(self.env)


def task_of(entry: Entry) -> Env:
    params = {key: value for key, value in entry.env.params.items() if key not in TRAINING_LIMITS}
    return entry.env.model_copy(update={"params": params})


def table_key(entry: Entry) -> str:
    """Equal for entries that were asked the same thing on the same data."""
    env = task_of(entry)
    # The fingerprint covers the backbone, which a run on a file of embeddings need not name.
    params = {key: value for key, value in env.params.items() if key != "backbone" or not env.data}
    return canonical_json([env.id, params, env.data, entry.task])


def why_unranked(entry: Entry) -> str:
    """Empty for an entry that gets a rank."""
    count = len(entry.seeds)
    few = f"only {count} of {SEEDS_FOR_A_RANK} seeds" if count < SEEDS_FOR_A_RANK else ""
    return "; ".join(filter(None, [printable(shortened(entry.unranked or "", 200)), few]))


def rank(entries: Iterable[Entry]) -> list[Table]:
    """The tables, each environment's fullest first, then its other settings, then the validation runs."""
    groups = defaultdict(list)
    for entry in _without_repeats(entries):
        groups[table_key(entry)].append(entry)
    first: dict[str, Env] = {}
    tables = []
    for _, group in sorted(groups.items(), key=lambda item: (_prominence(item[1]), item[0])):
        env = task_of(group[0])
        # A validation table is never the main one, even when its environment has no other.
        tested = env.model_copy(update={"params": env.params | {"split": "test"}})
        usual = first.setdefault(env.id, tested if group[0].is_validation else env)
        tables.append(Table(env, departures(env, usual), _rows(group)))
    return sorted(
        tables, key=lambda t: (t.is_validation, not t.is_main, FEATURED.get(t.env.id, len(FEATURED)))
    )


def departures(env: Env, usual: Env) -> str:
    """As "key=value, …", the settings and data of `env` that are not those of `usual`."""
    ours, theirs = _shown(env), _shown(usual)
    differing = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
    return ", ".join(f"{key}={shortened(ours.get(key, 'unset'), 40)}" for key in differing)


def _shown(env: Env) -> dict[str, str]:
    values: dict[str, JsonValue] = env.params | ({"data": env.data} if env.data else {})
    return {printable(key): format_setting(value) for key, value in values.items()}


def _prominence(group: list[Entry]) -> tuple[bool, int, int, int]:
    ranked = {entry.agent.name for entry in group if not why_unranked(entry)}
    return group[0].is_validation, -len(ranked), -len({entry.agent.name for entry in group}), -len(group)


def _without_repeats(entries: Iterable[Entry]) -> list[Entry]:
    """Two suites may hold the same run; the copy with the most seeds stands for both."""
    ordered = sorted(entries, key=lambda entry: (len(entry.seeds), entry.provenance.date))
    return list({(entry_name(entry.env, entry.agent), entry.agent.code): entry for entry in ordered}.values())


def _rows(group: list[Entry]) -> list[Row]:
    """Going down the table, an entry joins the rank above unless that rank's first entry beats it."""
    entries = sorted(
        group,
        key=lambda e: (bool(why_unranked(e)), -e.score.mean, e.memory_bytes, entry_name(e.env, e.agent)),
    )
    ranks: list[int | None] = []
    leader = 0
    for index, entry in enumerate(entries):
        if why_unranked(entry):
            ranks.append(None)
            continue
        if _beats(entries[leader], entry):
            leader = index
        ranks.append(leader + 1)
    return [
        Row(entry, variant, place, tied=place is not None and ranks.count(place) > 1)
        for entry, variant, place in zip(entries, variants(entries), ranks, strict=True)
    ]


def _beats(leader: Entry, entry: Entry) -> bool:
    if leader.score.mean == entry.score.mean:
        return False
    difference = paired_difference(leader, entry, entry.headline)
    if difference and len(difference.values) >= SEEDS_FOR_A_RANK:
        return difference.mean > 0 and excludes_zero(difference)
    # Too few seeds in common to pair them: the intervals must not overlap.
    return bool(leader.score.ci95 and entry.score.ci95 and leader.score.ci95[0] > entry.score.ci95[1])
