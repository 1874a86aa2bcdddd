"""Which column is which."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from kenyon.data.errors import UserError, unknown_name
from kenyon.data.readers.names import words_of

ROLES = ("label", "split", "domain", "group")
SETTINGS = (*(f"{role}_column" for role in ROLES), "input_columns", "ignore_columns")
_ID = (
    r"(.* )?(id|ids|uid|uuid|guid)|id .*|(row|sample|record|user|item|obs)id|unnamed|level|"
    r"((row|line|sample|record|case|serial) ?)?(index|idx|no|nr|num|number)|row|index level"
)


@dataclass(frozen=True)
class Columns:
    roles: dict[str, str]  # the name of the label column, and so on, for those that there are
    others: list[str]  # those that may be inputs
    are_chosen: bool  # the user named `others`
    ids: list[str]  # left out for their names


def find_columns(names: Sequence[str], settings: Mapping[str, Any]) -> Columns:
    """`settings` has those of SETTINGS that the user gave."""
    for name in [name for name, count in Counter(names).items() if count > 1 and name]:
        raise UserError(f"Two columns are called {name!r}. Rename or remove one.")
    ignored = _selected(settings.get("ignore_columns", ()), names)
    free = [name for name in names if name not in ignored]
    given = {role: settings.get(f"{role}_column") for role in ROLES}
    roles = {role: _named(str(name), names) for role, name in given.items() if name is not None}
    for role in ROLES:
        found = [name for name in free if name.lower() in (role, f"{role}s") and name not in roles.values()]
        if role not in roles and len(found) > 1:
            raise UserError(f"Both {found[0]!r} and {found[1]!r} could be the {role}. Set {role}_column.")
        if role not in roles and found:
            roles[role] = found[0]
    if "label" not in roles:
        raise UserError(
            f"No column is called label, among {listed(names)}. "
            "Give the columns a row of names, and rename the one with the classes or set label_column=NAME."
        )
    free = [name for name in free if name not in roles.values()]
    ids = [name for name in free if _is_id(name)]
    chosen = _selected(settings.get("input_columns", ()), free, ids)
    if not (others := chosen or [name for name in free if name not in ids]):
        raise UserError(f"No column of features, images or text is left, among {listed(names)}. Add one.")
    return Columns(roles, others, bool(chosen), [name for name in ids if name not in chosen])


def listed(names: Sequence[str]) -> str:
    return ", ".join([*(repr(name[:40]) for name in names[:6]), *["..."] * (len(names) > 6)])


def _is_id(name: str) -> bool:
    """Such as PassengerId, row_number or pandas' unnamed index; but not body_mass_index, nor no2."""
    words = " ".join(words_of(name))
    if re.search(r"\d", name) and not re.fullmatch(r"Unnamed: \d+(\.\d+)?|_*(index_)?level_\d+_*", name):
        return "id" in words.split()
    return name in ("", "#") or (name.lower() != "level" and bool(re.fullmatch(_ID, words)))


def _named(wanted: str, names: Sequence[str]) -> str:
    found = [name for name in names if name.lower() == wanted.lower()]
    if wanted not in found and len(found) != 1:
        raise unknown_name("column", wanted, names if len(names) < 100 else names[:50])
    return wanted if wanted in found else found[0]


def _selected(wanted: Any, names: Sequence[str], only_by_name: Sequence[str] = ()) -> list[str]:
    """From a list, or from names with commas between them. A * stands for any text."""
    if not isinstance(wanted, list | tuple):
        wanted = [wanted] if wanted in names else str(wanted).split(",")
    known, found = set(names), []
    for one in (str(one).strip() for one in wanted):
        matches = (
            [one] if one in known else [n for n in names if fnmatchcase(n, one) and n not in only_by_name]
        )
        found += matches or [_named(one, names)]
    return list(dict.fromkeys(found))
