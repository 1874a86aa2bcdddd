"""Names that tell entries apart, from the settings in which they differ."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import format_setting, printable, shortened


def differences(settings: Sequence[Mapping[str, JsonValue]]) -> list[str]:
    """For each mapping, "key=value, …" over the keys on which the mappings do not all agree."""
    shown = [{key: format_setting(value) for key, value in mapping.items()} for mapping in settings]
    keys = {key for mapping in shown for key in mapping}
    varying = {key for key in keys if len({mapping.get(key) for mapping in shown}) > 1}
    return [
        ", ".join(
            f"{printable(key)}={shortened(text, 40)}" for key, text in mapping.items() if key in varying
        )
        for mapping in shown
    ]


def variants(entries: Sequence[Entry]) -> list[str]:
    """For each entry, what sets it apart from the others of its agent's name; empty when it is alone."""
    namesakes = defaultdict(list)
    for index, entry in enumerate(entries):
        namesakes[entry.agent.name].append(index)
    found = {}
    for indices in namesakes.values():
        group = [entries[index] for index in indices]
        of_agent = differences([entry.agent.params for entry in group])
        of_env = differences([entry.env.params for entry in group])
        texts = [", ".join(filter(None, pair)) for pair in zip(of_agent, of_env, strict=True)]
        for index, entry, text in zip(indices, group, texts, strict=True):
            code = (
                f"code={printable(entry.agent.code.rpartition(':')[2][:8])}" if texts.count(text) > 1 else ""
            )
            found[index] = ", ".join(filter(None, [text, code]))
    return [found[index] for index in range(len(entries))]


def labels(entries: Sequence[Entry]) -> list[str]:
    """Such as "ncm" and "replay (buffer=200)"."""
    return [
        printable(entry.agent.name) + (f" ({variant})" if variant else "")
        for entry, variant in zip(entries, variants(entries), strict=True)
    ]
