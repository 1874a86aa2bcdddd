"""Entries set against a reference, seed by seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kenyon.leaderboard.columns import Column, all_columns
from kenyon.leaderboard.errors import EntryError
from kenyon.leaderboard.labels import labels
from kenyon.leaderboard.ranking import departures, rank, table_key, task_of
from kenyon.leaderboard.schema import Entry, Metric
from kenyon.leaderboard.statistics import excludes_zero, paired_difference
from kenyon.leaderboard.store import PUBLISHED, read_entries, read_entry
from kenyon.leaderboard.text import printable

MAX_COMPARED = 8  # one colour each
HEADER = ["Agent", "Metric", "Value", "Reference", "Difference", "Seeds", "Verdict"]


@dataclass(frozen=True)
class Difference:
    """One metric of one entry, minus the reference's. All three are over the seeds that both ran."""

    agent: str
    column: Column
    value: float
    reference: float
    paired: Metric
    bounded: bool  # a side's r_max is only a lower bound

    @property
    def verdict(self) -> str:
        if not any(self.paired.values):
            verdict = "equal"
        elif self.paired.ci95 is None:
            verdict = "one seed: no interval"
        elif not excludes_zero(self.paired):
            verdict = "no clear difference"
        else:
            verdict = "better" if (self.paired.mean < 0) == self.column.lower_is_better else "worse"
        return f"{verdict}, but capped by max_interval" if self.bounded else verdict

    @property
    def cells(self) -> list[str]:
        column = self.column
        figures = [column.write(self.value), column.write(self.reference)]
        difference = column.with_interval(self.paired, signed=True)
        return [self.agent, column.heading, *figures, difference, str(len(self.paired.values)), self.verdict]


def find_entries(names: Sequence[str]) -> list[Entry]:
    """Reads each file. A bare agent name stands for its best published entry on the task of the files."""
    if not 2 <= len(names) <= MAX_COMPARED:
        raise EntryError(f"compare takes 2 to {MAX_COMPARED} entries, not {len(names)}")
    files = {name: read_entry(Path(name)) for name in names if Path(name).exists() or Path(name).suffix}
    if not files:
        raise EntryError(printable(f"{names[0]}: no such file; give at least one entry as a JSON file"))
    if len(files) == len(set(names)):
        return [files[name] for name in names]
    key = table_key(next(iter(files.values())))
    tables = rank(entry for entry in read_entries(PUBLISHED)[0] if table_key(entry) == key)
    published = {entry.agent.name: entry for table in tables for entry in reversed(table.entries)}
    known = published | files
    for name in names:
        if name not in known:
            choices = f"these are: {', '.join(sorted(published))}" if published else "there are none"
            raise EntryError(printable(f"{name}: no such file or published agent on this task; {choices}"))
    return [known[name] for name in names]


def differences(entries: Sequence[Entry]) -> list[Difference]:
    """Each later entry against the first, on every metric that both hold."""
    (reference, *others), (reference_name, *names) = entries, labels(entries)
    found = []
    for entry, name in zip(others, names, strict=True):
        _check_comparable(entry, reference, f"{name} cannot be compared with {reference_name}")
        for column in all_columns(entry):
            if column.metric in reference.metrics and (
                paired := paired_difference(entry, reference, column.metric)
            ):
                by_seed = zip(entry.seeds, entry.metrics[column.metric].values, strict=True)
                value = sum(value for seed, value in by_seed if seed in reference.seeds) / len(paired.values)
                bounded = column.metric == "r_max" and (entry.hit_max_interval or reference.hit_max_interval)
                found.append(Difference(name, column, value, value - paired.mean, paired, bounded))
    return found


def _check_comparable(entry: Entry, reference: Entry, refusal: str) -> None:
    if entry.env.id != reference.env.id:
        raise EntryError(printable(f"{refusal}: one ran on {entry.env.id}, the other on {reference.env.id}"))
    if table_key(entry) != table_key(reference):
        ours, theirs = task_of(entry), task_of(reference)
        cause = f"one ran with {departures(ours, theirs)}, the other with {departures(theirs, ours)}"
        raise EntryError(f"{refusal}: {cause}. Run both on the same settings and data.")
    if not set(entry.seeds) & set(reference.seeds):
        raise EntryError(f"{refusal}: they share no seed. Run both with the same --seeds.")
