"""Noting which of the user's files a seed reads, so that seeds which read different ones are not joined."""

import os
import sys
from pathlib import Path
from typing import Any

from kenyon.agents.loading import is_installed, user_modules
from kenyon.evaluation.running.identity import file_digest
from kenyon.evaluation.running.saved import UNFINISHED

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/")


class Inputs:
    """Watches from when it is made, for the rest of the process. Compiled code can open files unseen."""

    def __init__(self, known: set[Path]) -> None:
        self.written: set[str] = set()
        self._read: dict[str, str | None] = {}
        self._known = set(map(str, known))
        sys.addaudithook(self._note)

    def read(self) -> dict[str, str | None]:
        """The digest of each file as it was first opened, but for data that the seed writes."""
        for name, path in user_modules().items():  # which may have come from cached bytecode
            if name != "__main__":
                self._add(str(path))
        outputs = {path for path in self.written if not path.endswith(".py")}
        return {path: digest for path, digest in self._read.items() if digest and path not in outputs}

    def _note(self, event: str, details: tuple[Any, ...]) -> None:
        if event not in ("open", "os.rename", "os.remove"):
            return
        name = details[1 if event == "os.rename" else 0]
        if isinstance(name, str | os.PathLike):
            path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100
            if event != "open" or details[2] & (os.O_WRONLY | os.O_RDWR):
                self.written.add(path)
            else:
                self._add(path)

    def _add(self, path: str) -> None:
        if path in self._read or path in self._known:
            return
        self._read[path] = None  # hashing opens it again
        file = Path(path)
        is_cache = file.parent.name in ("__pycache__", UNFINISHED) or ".cache" in file.parts
        if not (is_cache or is_installed(file) or path.startswith(_SYSTEM)):
            self._read[path] = file_digest(file)
