"""Which of several entries of one agent, with the same settings and in the same table, a board shows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import canonical_json


def marked_versions(entries: Iterable[Entry]) -> Iterator[tuple[Entry, bool]]:
    """Each of one table's entries, and whether a newer one supersedes it. Mere copies are left out."""
    namesakes = defaultdict(list)
    for entry in entries:
        limits = [entry.env.changed.get(name) for name in entry.protocol.training_limits]
        namesakes[canonical_json([entry.agent.name, entry.agent.changed, limits])].append(entry)
    for group in namesakes.values():
        group.sort(key=recency, reverse=True)
        distinct: list[Entry] = []
        for entry in sorted(group, key=lambda entry: -len(entry.seeds)):
            if not any(_covers(other, entry) for other in distinct):
                distinct.append(entry)
        # A copy still says which result is the current one.
        distinct.sort(key=lambda entry: next(i for i, other in enumerate(group) if _covers(entry, other)))
        for index, entry in enumerate(distinct):
            yield entry, any(_supersedes(newer, entry) for newer in distinct[:index])


def recency(entry: Entry) -> tuple[str, int, str]:
    """Sorts entries from the oldest to the newest, in the same way whatever their files are called."""
    finished = entry.provenance.finished or entry.provenance.date
    return finished, entry.agent.version or 0, f"{entry.agent.code} {entry.score.values}"


def _supersedes(newer: Entry, older: Entry) -> bool:
    if not _same_program(newer, older):
        return True
    return _same_settings(newer, older) and (newer.has_standard_seeds or not older.has_standard_seeds)


def _covers(entry: Entry, copy: Entry) -> bool:
    """Whether `entry` has all that `copy` would add to a board, as when two suites made the same run."""
    return (
        _same_program(entry, copy)
        and _same_settings(entry, copy)
        and entry.unranked == copy.unranked
        and _figures(copy) <= _figures(entry)
        and (entry.has_standard_seeds or not copy.has_standard_seeds)
    )


def _same_program(one: Entry, other: Entry) -> bool:
    # A built-in agent's entries have a hash of its code in format 1, and no code since.
    codes = {one.agent.code, other.agent.code} - {None}
    return one.agent.version == other.agent.version and len(codes) <= 1


def _same_settings(one: Entry, other: Entry) -> bool:
    return all(other.agent.params.get(name, value) == value for name, value in one.agent.params.items())


def _figures(entry: Entry) -> set[tuple[str, int, float]]:
    return {
        (name, seed, round(value, 9))
        for name, values in entry.repeatable_values.items()
        for seed, value in zip(entry.seeds, values, strict=True)
    }
