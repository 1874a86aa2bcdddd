"""What the leaderboard raises when a file or a request cannot be used."""


class EntryError(ValueError):
    """The message names the file and the cause, and is fit to show without a traceback."""
