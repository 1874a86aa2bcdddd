"""Names that tell entries apart, from the settings in which they differ."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import format_setting, printable, shortened


def variants(entries: Sequence[Entry], *, in_full: int = 3) -> list[str]:
    """For each entry, "key=value, …" over what differs among the entries of its agent's name.

    Where more than `in_full` settings differ, only the agent's departures from its defaults are named,
    as long as those tell the entries apart.
    """
    namesakes = defaultdict(list)
    for entry in entries:
        namesakes[entry.agent.name].append(entry)
    found = {name: iter(_told_apart(group, in_full)) for name, group in namesakes.items()}
    return [next(found[entry.agent.name]) for entry in entries]


def labels(entries: Sequence[Entry], *, in_full: int = 3) -> list[str]:
    """Such as "ncm" and "replay (buffer_size=200)"."""
    return [
        printable(entry.agent.name) + (f" ({variant})" if variant else "")
        for entry, variant in zip(entries, variants(entries, in_full=in_full), strict=True)
    ]


def _told_apart(group: list[Entry], in_full: int) -> list[str]:
    settings = [_settings(entry) for entry in group]
    varying = {key for key in set().union(*settings) if len({shown.get(key) for shown in settings}) > 1}
    texts = [_joined(shown, varying) for shown in settings]
    if len(varying) > in_full:
        terse = [_joined(shown, varying & _changed(e)) for shown, e in zip(settings, group, strict=True)]
        if len(set(terse)) == len(set(texts)):
            texts = terse
    counts = Counter(texts)
    return [
        text if counts[text] == 1 else f"{text}, code={printable(entry.agent.code[:8])}".removeprefix(", ")
        for entry, text in zip(group, texts, strict=True)
    ]


def _settings(entry: Entry) -> dict[tuple[str, str], str]:
    """Keyed by the option that sets each, since an agent and a task may use one name."""
    by_option = {"--set": entry.agent.params, "--env-set": entry.env.params}
    return {
        (option, key): format_setting(value)
        for option, params in by_option.items()
        for key, value in params.items()
    }


def _changed(entry: Entry) -> set[tuple[str, str]]:
    """An entry does not hold the defaults, but its command sets just what departs from them."""
    return set(re.findall(r" (--set) '?(\w+)=", entry.provenance.command))


def _joined(settings: dict[tuple[str, str], str], keys: set[tuple[str, str]]) -> str:
    pairs = [(name, text) for (option, name), text in settings.items() if (option, name) in keys]
    return ", ".join(f"{printable(name)}={shortened(text, 40)}" for name, text in pairs)
