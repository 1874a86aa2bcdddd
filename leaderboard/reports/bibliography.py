"""BibTeX for the methods, data and backbones behind some entries."""

import re
from collections.abc import Sequence
from pathlib import Path

from kenyon.leaderboard.reports.tables import latex_text
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.text import shortened

_LIBRARY = Path(__file__).parents[1] / "references.bib"
_KEYWORDS = re.compile(r",\n  keywords = \{(.*)\}")


def bibliography(entries: Sequence[Entry]) -> str:
    """A record's keywords are the agents, environments and backbones that it stands behind."""
    used = {"kenyon"} | {entry.agent.name for entry in entries if not entry.agent.code}
    used |= {
        entry.env.id.removeprefix("kenyon/").removesuffix("-v0")
        for entry in entries
        if not entry.env.other_data
    }
    used |= {str(entry.env.params.get("backbone")).partition(".")[0] for entry in entries}
    records, known = [], set()
    for record in _LIBRARY.read_text("utf-8").strip().split("\n\n"):
        keywords = set(_KEYWORDS.findall(record)[0].split(", "))
        known |= keywords
        if keywords & used:
            records.append(_KEYWORDS.sub("", record))
    outside = {e.agent.name: e.agent.reference for e in entries if e.agent.code or e.agent.name not in known}
    references = sorted(
        {reference for reference in outside.values() if reference and "no paper" not in reference}
    )
    # BibTeX counts escaped braces too.
    notes = (latex_text(re.sub(r"[{}]", "", shortened(reference, 1000))) for reference in references)
    records += [
        f"@misc{{method{n},\n  key = {{method{n}}},\n  note = {{{note}}}\n}}"
        for n, note in enumerate(notes, 1)
    ]
    return "\n\n".join(records) + "\n"
