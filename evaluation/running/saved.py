"""What is kept on disk while runs go on, so that the same command can resume."""

import hashlib
import json
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy
from pydantic import BaseModel, ValidationError

from kenyon.data.files import write_atomically
from kenyon.evaluation.protocols.trial import Arrays
from kenyon.evaluation.running.plan import Plan
from kenyon.leaderboard.errors import EntryError
from kenyon.leaderboard.schema import ClassRun, Entry, SceneRun
from kenyon.leaderboard.store import entry_path, read_entry, save_entry

PROGRESS_FOLDER = ".progress"


class SeedResult(BaseModel):
    metrics: dict[str, float]
    run: ClassRun | SceneRun


class FileCheckpoint:
    """Progress within a seed as one safetensors file. With no path, nothing is kept."""

    def __init__(self, path: Path | None) -> None:
        self._path = path

    def save(self, progress: dict[str, Any], arrays: Arrays) -> None:
        if self._path:
            write_atomically(self._path, safetensors.numpy.save(arrays, {"progress": json.dumps(progress)}))

    def rescue(self, weights: Arrays) -> Path | None:
        if not self._path:
            return None
        path = self._path.parents[1] / f"{self._path.stem}_rescued.safetensors"
        write_atomically(path, safetensors.numpy.save(weights))
        return path

    def load(self) -> tuple[dict[str, Any], Arrays] | None:
        if not self._path:
            return None
        try:
            with safetensors.safe_open(self._path, "numpy") as file:
                names = file.keys()
                return json.loads(file.metadata()["progress"]), {
                    name: file.get_tensor(name) for name in names
                }
        except (FileNotFoundError, safetensors.SafetensorError):
            return None


class SavedRuns:
    """One plan's files in an output folder. Their names change with the settings, data, code and version."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self._folder, self._plan = folder, plan
        self.entry_path = entry_path(folder, plan.env, plan.agent)
        code = hashlib.sha256(f"{plan.agent.code} {version('kenyon')}".encode()).hexdigest()[:8]
        self._stem = f"{self.entry_path.stem}_{code}"

    def checkpoint(self, seed: int) -> FileCheckpoint:
        return FileCheckpoint(self._progress(seed, "checkpoint") if self._plan.reusable else None)

    def current_entry(self) -> Entry | None:
        """The entry on disk, if this very plan made it."""
        entry = self._stored_entry()
        if entry and self._plan.reusable and entry.provenance.versions.get("kenyon") == version("kenyon"):
            return entry if (entry.env, entry.agent) == (self._plan.env, self._plan.agent) else None
        return None

    def finished_seeds(self) -> dict[int, SeedResult]:
        """The plan's seeds that are done, and any others that its entry holds."""
        results = _seeds_of(self.current_entry())
        for seed in self._plan.seeds if self._plan.reusable else ():
            with suppress(FileNotFoundError, ValidationError):
                results[seed] = SeedResult.model_validate_json(self._progress(seed, "result").read_bytes())
        return results

    def save_seed(self, result: SeedResult, weights: bytes | None) -> SeedResult:
        seed = result.run.seed
        if weights is not None:
            name = f"{self._stem}_seed{seed}.safetensors"
            write_atomically(self._folder / name, weights)
            result = SeedResult(metrics=result.metrics, run=result.run.model_copy(update={"weights": name}))
        if self._plan.reusable:
            write_atomically(self._progress(seed, "result"), result.model_dump_json().encode())
        self._progress(seed, "checkpoint").unlink(missing_ok=True)
        return result

    def save_entry(self, entry: Entry) -> bool:
        """False where an entry with more seeds stays in its place. The seeds are then kept for later."""
        old = self._stored_entry()
        # An entry of this plan with other seeds may be replaced, but its seeds are kept for later.
        others = [
            result for seed, result in _seeds_of(self.current_entry()).items() if seed not in entry.seeds
        ]
        if old and len(old.seeds) <= len(entry.seeds):
            for result in others:
                self.save_seed(result, weights=None)
        if read_entry(save_entry(entry, self._folder)) != entry:
            return False
        self.forget_progress()
        for name in _weight_files(old) - _weight_files(entry) - {result.run.weights for result in others}:
            if name.startswith(self.entry_path.stem):
                (self._folder / name).unlink(missing_ok=True)
        return True

    def forget_progress(self) -> None:
        for seed in self._plan.seeds:
            for kind in ("result", "checkpoint"):
                self._progress(seed, kind).unlink(missing_ok=True)

    def _stored_entry(self) -> Entry | None:
        try:
            return read_entry(self.entry_path)
        except EntryError:
            return None

    def _progress(self, seed: int, kind: str) -> Path:
        return self._folder / PROGRESS_FOLDER / f"{self._stem}_seed{seed}.{kind}"


def _seeds_of(entry: Entry | None) -> dict[int, SeedResult]:
    if entry is None:
        return {}
    metrics = [
        {name: metric.values[i] for name, metric in entry.metrics.items()} for i in range(len(entry.seeds))
    ]
    return {seed: SeedResult(metrics=metrics[i], run=entry.runs[i]) for i, seed in enumerate(entry.seeds)}


def _weight_files(entry: Entry | None) -> set[str]:
    return {run.weights for run in entry.runs if run.weights} if entry else set()
