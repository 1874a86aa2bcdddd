"""Names that tell entries apart, from the settings in which they differ."""

from collections import defaultdict
from collections.abc import Sequence

from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import format_setting, printable, shortened


def variants(entries: Sequence[Entry], *, in_full: int = 3) -> list[str]:
    """For each entry, "key=value, …" over what differs among the entries of its agent's name.

    Where more than `in_full` settings differ, only the departures from the defaults are named,
    as long as those tell the entries apart.
    """
    namesakes = defaultdict(list)
    for entry in entries:
        namesakes[entry.agent.name].append(entry)
    found = {name: iter(_variants_of_namesakes(group, in_full)) for name, group in namesakes.items()}
    return [next(found[entry.agent.name]) for entry in entries]


def labels(entries: Sequence[Entry], *, in_full: int = 3) -> list[str]:
    """Such as "ncm" and "replay (buffer_size=200)"."""
    return [
        printable(entry.agent.name) + (f" ({variant})" if variant else "")
        for entry, variant in zip(entries, variants(entries, in_full=in_full), strict=True)
    ]


def _variants_of_namesakes(group: list[Entry], in_full: int) -> list[str]:
    settings = [_settings(entry) for entry in group]
    changed = [_changed(entry) for entry in group]
    # A setting that one version lacks, and that nobody changed, says nothing.
    varying = {
        key
        for key in set().union(*settings)
        if len({shown[key] for shown in settings if key in shown}) > 1
        or (any(key not in shown for shown in settings) and any(key in keys for keys in changed))
    }
    texts = [_as_text(shown, varying) for shown in settings]
    for owners in [("agent",), ("agent", "env")] if len(varying) > in_full else []:
        named = {key for key in varying if key[0] in owners}
        terse = [_as_text(shown, named & keys) for shown, keys in zip(settings, changed, strict=True)]
        if len(set(terse)) == len(set(texts)):
            texts = terse
            break
    for marks in zip(*map(_tiebreakers, group), strict=True):
        found = defaultdict(set)
        for text, mark in zip(texts, marks, strict=True):
            found[text].add(mark)
        texts = [
            ", ".join(filter(None, [text, printable(mark)])) if len(found[text]) > 1 else text
            for text, mark in zip(texts, marks, strict=True)
        ]
    return texts


def _tiebreakers(entry: Entry) -> list[str]:
    """What tells apart entries of the same settings, the most telling first."""
    agent, provenance = entry.agent, entry.provenance
    return [
        "" if agent.version is None else f"version={agent.version}",
        f"code={agent.code[:8]}" if agent.code else "",
        shortened("seeds=" + ",".join(map(str, entry.seeds)), 30),
        provenance.date,
        (provenance.finished or "").partition("T")[2],
    ]


def _settings(entry: Entry) -> dict[tuple[str, str], str]:
    """Keyed by owner too, since an agent and an environment may use one name."""
    # Within a table, the fingerprint stands for the backbone, whether or not a run named it.
    env = {key: value for key, value in entry.env.params.items() if (key, value) != ("backbone", None)}
    return {
        (owner, key): format_setting(value)
        for owner, params in (("agent", entry.agent.params), ("env", env))
        for key, value in params.items()
    }


def _changed(entry: Entry) -> set[tuple[str, str]]:
    return {("agent", key) for key in entry.agent.changed} | {("env", key) for key in entry.env.changed}


def _as_text(settings: dict[tuple[str, str], str], keys: set[tuple[str, str]]) -> str:
    pairs = [(name, text) for (owner, name), text in settings.items() if (owner, name) in keys]
    return ", ".join(f"{printable(name)}={shortened(text, 40)}" for name, text in pairs)
