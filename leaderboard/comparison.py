"""Entries set against a reference, paired by seed and test sample, and why two cannot be."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kenyon.leaderboard.errors import EntryError
from kenyon.leaderboard.labels import labels
from kenyon.leaderboard.ranking import rank, table_key, task_settings
from kenyon.leaderboard.schema import SEEDS_FOR_A_RANK, Entry, Metric, MetricInfo
from kenyon.leaderboard.statistics import excludes_zero, paired_difference
from kenyon.leaderboard.store import PUBLISHED, read_entries, read_entry
from kenyon.leaderboard.text import format_estimate, format_setting, format_value, printable, shortened

MAX_COMPARED = 8  # one colour each
HEADER = ["Agent", "Metric", "Value", "Reference", "Difference", "Seeds", "Verdict"]


@dataclass(frozen=True)
class Difference:
    """One metric of one entry, minus the reference's. Both figures are over the seeds that both ran."""

    agent: str
    metric: MetricInfo
    value: float
    paired: Metric
    bounded: bool  # a side's r_max is only a lower bound
    same_answers: bool  # as far as the entries tell, both got the same test samples right

    @property
    def verdict(self) -> str:
        if not any(self.paired.values) and (self.same_answers or not self.paired.margin):
            verdict = "equal"
        elif len(self.paired.values) == 1:
            verdict = "one seed: no verdict"
        elif not excludes_zero(self.paired):
            verdict = "no clear difference"
        else:
            verdict = "better" if (self.paired.mean < 0) == self.metric.lower_is_better else "worse"
        return f"{verdict}, but capped by max_interval" if self.bounded else verdict

    @property
    def cells(self) -> list[str]:
        """Its row under `HEADER`."""
        figures = [format_value(self.metric, value) for value in (self.value, self.value - self.paired.mean)]
        figures += [format_estimate(self.metric, self.paired, signed=True), str(len(self.paired.values))]
        return [self.agent, printable(self.metric.heading), *figures, self.verdict]


def find_entries(names: Sequence[str]) -> list[Entry]:
    """Reads each file. A bare agent name stands for its best published entry in the table of the files."""
    if not 2 <= len(names) <= MAX_COMPARED:
        raise EntryError(f"compare takes 2 to {MAX_COMPARED} entries, not {len(names)}")
    files = {name: read_entry(Path(name)) for name in names if Path(name).exists() or Path(name).suffix}
    if not files:
        raise EntryError(printable(f"{names[0]}: no such file; give at least one entry as a JSON file"))
    if len(files) == len(set(names)):
        return [files[name] for name in names]
    own, everything = next(iter(files.values())), read_entries(PUBLISHED)[0]
    tables = rank(entry for entry in everything if table_key(entry) == table_key(own))
    published = {entry.agent.name: entry for table in tables for entry in reversed(table.entries)}
    known = published | files
    for name in names:
        if name not in known:
            cause = f"These are: {', '.join(sorted(published))}" if published else why_apart(own, everything)
            raise EntryError(printable(f"{name}: no such file or published agent in this table. {cause}"))
    return [known[name] for name in names]


def differences(entries: Sequence[Entry]) -> list[Difference]:
    """Each later entry against the first, on every metric that both hold."""
    (reference, *others), (reference_name, *names) = entries, labels(entries)
    their_answers, found = {run.seed: run.correct for run in reference.runs}, []
    for entry, name in zip(others, names, strict=True):
        _check_comparable(entry, reference, f"{name} cannot be compared with {reference_name}")
        same = all(len({run.correct, their_answers.get(run.seed)} - {None}) < 2 for run in entry.runs)
        is_capped = entry.hit_max_interval or reference.hit_max_interval
        for info in entry.metric_infos:
            if info.name in reference.metrics and (paired := paired_difference(entry, reference, info.name)):
                by_seed = zip(entry.seeds, entry.metrics[info.name].values, strict=True)
                value = sum(value for seed, value in by_seed if seed in their_answers) / len(paired.values)
                bounded = is_capped and info.name == entry.headline
                found.append(Difference(name, info, value, paired, bounded, same))
    return found


def why_apart(entry: Entry, published: Sequence[Entry]) -> str:
    """Why no published entry shares this one's table, and what to run for one that does."""
    tables = rank(other for other in published if other.env.id == entry.env.id)
    alternative = "run the other agents yourself, with the same data and settings, into the same folder."
    if not tables:
        return printable(f"Nothing is published on {entry.env.id}. To compare, {alternative}")
    table = min(
        tables, key=lambda t: (t.is_validation != entry.is_validation, len(_differing(entry, t.entries[0])))
    )
    nearest = table.entries[0]
    ours, theirs = (", ".join(_differing(*pair)) for pair in ((entry, nearest), (nearest, entry)))
    cause = f"Yours ran with {ours}, and the nearest published entries with {theirs}."
    if entry.protocol.version > nearest.protocol.version:
        return printable(f"{cause} That protocol has been replaced, so {alternative}")
    words = ["kenyon", "run", entry.env.id, entry.agent.name, "--seeds", str(SEEDS_FOR_A_RANK)]
    for option, settings in (("--set", entry.agent.changed), ("--env-set", table.env.changed)):
        for name, value in settings.items():
            words += [option, f"{name}={format_setting(value)}"]
    upgrade = "upgrade kenyon if need be and " * (entry.protocol.version < nearest.protocol.version)
    data = (
        " The fingerprint covers the samples and the backbone, so leave --data out, or give it the"
        " environment's own images, or the file that `kenyon embed` makes of them."
    ) * (entry.env.data != nearest.env.data)
    return printable(f"{cause} To join them, {upgrade}run `{shlex.join(words)}`.{data} Or {alternative}")


def _differing(entry: Entry, other: Entry) -> list[str]:
    """What `entry` ran with that keeps it out of the table of `other`."""
    ours, theirs = task_settings(entry), task_settings(other)
    found = [
        f"{name}={shortened(format_setting(entry.env.params.get(name, 'unset')), 40)}"
        for name in ours | theirs
        if ours.get(name, ...) != theirs.get(name, ...)
    ]
    if entry.env.data != other.env.data:
        found.append(f"the data fingerprint {entry.env.data}")
        if (backbone := entry.env.params.get("backbone")) != other.env.params.get("backbone"):
            found[-1] += f" (backbone {backbone or 'unknown'})"
    if (entry.task, entry.protocol.version) != (other.task, other.protocol.version):
        found.append(f"version {entry.protocol.version} of the protocol {entry.task}")
    return found or [f"a ranking by {'highest' if entry.protocol.sign > 0 else 'lowest'} {entry.headline}"]


def _check_comparable(entry: Entry, reference: Entry, refusal: str) -> None:
    if entry.env.id != reference.env.id:
        raise EntryError(printable(f"{refusal}: one ran on {entry.env.id}, the other on {reference.env.id}"))
    if table_key(entry) != table_key(reference):
        ours, theirs = ", ".join(_differing(entry, reference)), ", ".join(_differing(reference, entry))
        cause = f"one ran with {ours}, the other with {theirs}"
        raise EntryError(printable(f"{refusal}: {cause}. Run both on the same settings and data."))
    if not set(entry.seeds) & set(reference.seeds):
        raise EntryError(f"{refusal}: they share no seed. Run both with the same --seeds.")
