"""Mistakes that a user can fix, told in a line or two."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class UserError(ValueError):
    """Names the cause and the fix. The command line prints it without a traceback."""


class DownloadError(UserError):
    """A data set could not be fetched."""


def unknown_name(kind: str, name: str, choices: Iterable[str]) -> UserError:
    known = sorted(choices)
    if nearest := difflib.get_close_matches(name, known, n=1):
        return UserError(f"Unknown {kind} {name!r}. Did you mean {nearest[0]!r}?")
    return UserError(f"Unknown {kind} {name!r}. Choose from: {', '.join(known) or 'there are none'}.")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except Exception as error:  # a broken dependency can raise anything on import
        raise UserError(
            f"{module} could not be imported ({error}). Install kenyon's {extra!r} extra: "
            f"pip install '.[{extra}]' in the kenyon folder."
        ) from error
