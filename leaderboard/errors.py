"""What the leaderboard raises when a file or a request cannot be used."""


class EntryError(ValueError):
    """The message names the file and the cause, and is fit to show without a traceback."""


class NewerEntryError(EntryError):
    """The entry's format is newer than this version reads, so it must not be overwritten either."""
