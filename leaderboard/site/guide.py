"""What the site may be told beyond its entries."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from kenyon.leaderboard.schema import Entry, Env
from kenyon.leaderboard.text import printable

FEATURES_FILE = "features.npz"


@dataclass(frozen=True)
class Method:
    about: str
    target: str  # module:Class
    source: str


@dataclass(frozen=True)
class Guide:
    questions: Mapping[str, str] = field(default_factory=dict)  # what each environment asks
    methods: Mapping[str, Method] = field(default_factory=dict)
    streams: Sequence[str] = ()  # the environments behind the overall score
    embedding_command: Callable[[Entry], str | None] = lambda entry: None

    def question(self, env: Env) -> str:
        return "" if env.other_data else self.questions.get(env.id, env.description)

    def commands(self, entry: Entry) -> str | None:
        """Those that repeat the entry, quoted afresh, so that pasting them starts only kenyon."""
        try:
            words = list(map(printable, shlex.split(entry.provenance.command)))
        except ValueError:
            return None
        if words[:2] != ["kenyon", "run"]:
            return None
        if "DATA" in words and (embedding := self.embedding_command(entry)):
            return f"{embedding}\n{shlex.join(FEATURES_FILE if word == 'DATA' else word for word in words)}"
        return shlex.join(words)
