"""A run that went wrong, in a form that crosses between processes."""

import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cloudpickle

from kenyon.agents.loading import is_installed
from kenyon.envs import UserError
from kenyon.leaderboard.errors import EntryError

LONGEST_CAUSE = 400


@dataclass(frozen=True)
class Failure:
    cause: str
    trace: str = ""
    pickled: bytes = b""  # by a process of this command's own

    def error(self) -> Exception | None:
        """The agent's own exception, unless its class exists only where it was raised."""
        with suppress(Exception):
            return cloudpickle.loads(self.pickled)
        return None


def failure_of(error: Exception | SystemExit) -> Failure:
    if isinstance(error, SystemExit):
        return Failure(f"The agent called exit({error.code!r}).")
    pickled = b""
    with suppress(Exception):
        pickled = cloudpickle.dumps(error)
    return Failure(cause_of(error), "".join(traceback.format_exception(error)), pickled)


def cause_of(error: BaseException) -> str:
    """One line: the message, and for a crash the deepest place outside the libraries."""
    if isinstance(error, UserError | EntryError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return f"Out of memory. Use smaller settings or fewer --jobs. {error}".strip()
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not is_installed(Path(frame.filename))] or frames
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno}, in {own[-1].name})" if own else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:LONGEST_CAUSE]}{place}"
