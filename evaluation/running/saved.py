"""What is kept on disk while runs go on, so that the same command can resume."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.numpy
from pydantic import BaseModel, ValidationError

from kenyon.envs import write_atomically
from kenyon.evaluation.protocols.trial import Arrays
from kenyon.evaluation.running.identity import digest_of, file_digest
from kenyon.leaderboard.schema import ClassRun, Run, SceneRun
from kenyon.leaderboard.store import file_name

# Of entries that are not complete yet, and of those that are. Their run keys stay on this machine.
UNFINISHED, FINISHED = ".progress", ".finished"


class Evidence(BaseModel):
    """By which saved work is known to be this program's."""

    opening: list[str]  # digests of its first answers
    files: dict[str, str | None]  # the digest of each of the user's files that it read
    written: list[str]

    def files_are_unchanged(self) -> bool:
        return all(file_digest(Path(path)) == digest for path, digest in self.files.items())


class SeedResult(Evidence):
    metrics: dict[str, float]
    run: ClassRun | SceneRun | Run
    unranked: list[str]
    installation: str
    has_weights: bool = False


@dataclass(frozen=True)
class FileCheckpoint:
    """Progress within a seed as one file. With no path, nothing is kept."""

    path: Path | None
    files_in_use: Callable[[], dict[str, Any]] = dict

    def save(self, progress: dict[str, Any], arrays: Arrays) -> None:
        if self.path:
            header = json.dumps(progress | self.files_in_use()).encode()
            _write_sealed(self.path, header + b"\n" + safetensors.numpy.save(arrays))

    def load(self) -> tuple[dict[str, Any], Arrays] | None:
        if not self.path or not (content := _read_sealed(self.path)):
            return None
        header, _, arrays = content.partition(b"\n")
        return json.loads(header), safetensors.numpy.load(arrays)

    def rescue(self, weights: Arrays) -> Path | None:
        if not self.path:
            return None
        content = safetensors.numpy.save(weights)
        path = self.path.parents[1] / f"rescued_{digest_of(content)[:12]}.safetensors"
        write_atomically(path, content)
        return path


class SavedSeeds:
    """The files of one run key in an output folder."""

    def __init__(self, folder: Path, key: str, words: list[str]) -> None:
        self._folder, self._key, self._words = folder, key[:32], words

    def checkpoint(self, seed: int) -> FileCheckpoint:
        return FileCheckpoint(self._path(UNFINISHED, seed, "checkpoint"))

    def interrupted(self, seed: int) -> Evidence | None:
        saved = self.checkpoint(seed).load()
        return saved and Evidence.model_validate(saved[0])

    def result(self, seed: int, stage: str, needs_weights: bool) -> SeedResult | None:
        """A seed that is done, whole, and has its weights if they are wanted."""
        with suppress(ValidationError):
            result = SeedResult.model_validate_json(_read_sealed(self._path(stage, seed, "result")))
            name = result.run.weights
            if name and name == self._weights_name(seed, file_digest(self._folder / name) or ""):
                return result
            result.run = result.run.model_copy(update={"weights": None})
            return None if needs_weights and result.has_weights else result
        return None

    def save(self, result: SeedResult, weights: bytes | None) -> None:
        seed = result.run.seed
        if weights is not None:
            # Named by their content, so that no run overwrites another's.
            name = self._weights_name(seed, digest_of(weights))
            write_atomically(self._folder / name, weights)
            result.run = result.run.model_copy(update={"weights": name})
        _write_sealed(self._path(UNFINISHED, seed, "result"), result.model_dump_json().encode())
        self._path(UNFINISHED, seed, "checkpoint").unlink(missing_ok=True)

    def finish(self, seeds: tuple[int, ...]) -> None:
        (self._folder / FINISHED).mkdir(exist_ok=True)
        for seed in seeds:
            with suppress(FileNotFoundError):  # it was reused, or another command has moved it
                self._path(UNFINISHED, seed, "result").replace(self._path(FINISHED, seed, "result"))

    def forget(self, *stages: str, seed: int | None = None) -> None:
        """Only what resuming would use. Entries and weights stay."""
        for stage in stages:
            for path in (self._folder / stage).glob(f"{self._key}_seed{'*' if seed is None else seed}.*"):
                path.unlink(missing_ok=True)

    def _weights_name(self, seed: int, digest: str) -> str:
        return f"{file_name([*self._words, f'seed{seed}'], digest)}.safetensors"

    def _path(self, stage: str, seed: int, kind: str) -> Path:
        return self._folder / stage / f"{self._key}_seed{seed}.{kind}"


def _write_sealed(path: Path, content: bytes) -> None:
    write_atomically(path, hashlib.sha256(content).digest() + content)


def _read_sealed(path: Path) -> bytes:
    """Empty where the file is missing or damaged: either way its work is done again."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        seal, content = file.read(hashlib.sha256().digest_size), file.read()
        if hashlib.sha256(content).digest() == seal:
            return content
    return b""
