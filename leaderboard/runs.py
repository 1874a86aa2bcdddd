"""What one seed gave, and the figures that follow from it. `schema` is the public home of these names."""

import base64
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

MAX_SEEDS = 1000
# The matrix grows with the square of the experiences.
MAX_EXPERIENCES_IN_FULL = 100
# Far beyond any real figure, and small enough that no square or sum of figures overflows.
LARGEST = 10**18

Fraction = Annotated[float, Field(ge=0, le=1)]
Figure = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
Count = Annotated[int, Field(ge=0, le=LARGEST)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Text = Annotated[str, Field(max_length=100_000)]
# No folder part, so that an entry cannot point at a file elsewhere.
WeightsName = Annotated[str, Field(max_length=255, pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+-]*\.safetensors$")]


class Record(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, populate_by_name=True, serialize_by_alias=True
    )


class Provenance(Record):
    versions: dict[Name, Name]
    hardware: Text
    date: Name
    command: Text
    finished: Name | None = Field(default=None, description="ISO 8601 time in UTC, with microseconds.")
    device: Name | None = None
    threads: Count | None = None


def pack_bits(bools: ArrayLike) -> str:
    """A flat sequence of booleans as Base64, eight to a byte, the first in the highest bit."""
    return base64.b64encode(np.packbits(np.asarray(bools, bool)).tobytes()).decode()


class Run(Record):
    """What one seed gave, under any protocol."""

    seed: int
    memory: dict[Text, Count] = Field(description="Bytes by attribute of the agent, or by part of its state.")
    summary: dict[Name, float] = {}
    weights: WeightsName | None = Field(default=None, description="A safetensors file beside the entry.")
    cpu_seconds: float = Field(default=0.0, ge=0)
    provenance: Provenance | None = None
    tested: Annotated[Count, Field(ge=1)] | None = Field(default=None, description="The test set's size.")
    correct: str | None = Field(
        default=None, description="Which test samples were right at the end: Base64, highest bit first."
    )
    details: dict[Name, JsonValue] = Field(default={}, description="Whatever else the protocol records.")

    @property
    def test_size(self) -> int | None:
        return self.tested

    def correct_samples(self) -> np.ndarray:
        """`correct` unpacked: 0 or 1 for each test sample, as int8 of shape (tested,)."""
        packed = np.frombuffer(base64.b64decode(self.correct or "", validate=True), np.uint8)
        if not self.tested or len(packed) != -(-self.tested // 8):
            raise ValueError("correct must hold one bit for each of the `tested` samples")
        return np.unpackbits(packed, count=self.tested).view(np.int8)

    def figures(self) -> dict[str, float]:
        """The metrics that follow from this record alone."""
        return {"memory_bytes": sum(self.memory.values())}

    @model_validator(mode="after")
    def _bits_unpack(self) -> Self:
        if self.correct is not None:
            self.correct_samples()
        return self


class MatrixSummary(Record):
    """All that the metrics and curves need of an accuracy matrix."""

    diagonal: list[Fraction] = Field(description="On each experience, just after learning it.")
    last_row: list[Fraction] = Field(description="On each experience, at the end.")
    column_maxima: list[Fraction] = Field(description="Of each experience but the last, before the last row.")
    stage_accuracies: list[Fraction | None] = Field(
        description="On all that was seen, after each experience; null until there is a test sample."
    )

    @classmethod
    def of(cls, matrix: Sequence[Sequence[float]], test_sizes: Sequence[int]) -> Self:
        """From a triangular matrix, as `ClassRun.of` takes it, and each experience's test samples."""
        square = np.zeros((len(matrix), len(matrix)))
        for index, row in enumerate(matrix):
            square[index, : index + 1] = row
        sizes = np.array(test_sizes, float)
        right, seen = (square * sizes).sum(1).tolist(), sizes.cumsum().tolist()
        return cls(
            diagonal=square.diagonal().tolist(),
            last_row=square[-1].tolist(),
            column_maxima=square[:-1, :-1].max(0, initial=0).tolist(),
            stage_accuracies=[min(r / n, 1) if n else None for r, n in zip(right, seen, strict=True)],
        )


def _check_triangular(matrix: Sequence[Sequence[float]], test_sizes: Sequence[int]) -> None:
    if [len(row) for row in matrix] != list(range(1, len(test_sizes) + 1)):
        raise ValueError("accuracy_matrix needs rows of 1, 2, 3… values, one row for each of test_sizes")


class ClassRun(Run):
    accuracy_matrix: list[list[Fraction]] | None = Field(
        default=None, description="Row i: each experience up to i, after i."
    )
    matrix_summary: MatrixSummary | None = Field(default=None, description="In place of a large matrix.")
    class_order: list[Text] = Field(description="The original class behind each label.")
    test_sizes: list[Count] = Field(description="Test samples in each experience.")

    @classmethod
    def of(cls, matrix: Sequence[Sequence[float]], test_sizes: Sequence[int], **fields: Any) -> Self:
        """`matrix[i][j]` is the accuracy on experience j after learning experience i, for j up to i.

        An experience with no test sample may have NaN. A large matrix is kept only as its summary.
        """
        _check_triangular(matrix, test_sizes)
        has_samples = np.array(test_sizes) > 0
        rows = [np.where(has_samples[: len(row)], row, 0.0).tolist() for row in matrix]
        if len(rows) <= MAX_EXPERIENCES_IN_FULL:
            return cls(accuracy_matrix=rows, test_sizes=list(test_sizes), **fields)
        return cls(matrix_summary=MatrixSummary.of(rows, test_sizes), test_sizes=list(test_sizes), **fields)

    @property
    def test_size(self) -> int:
        return sum(self.test_sizes)

    @property
    def curves(self) -> MatrixSummary:
        """The summary of the matrix, whichever form the run keeps."""
        return self.matrix_summary or MatrixSummary.of(self.accuracy_matrix or [], self.test_sizes)

    def metric_terms(self) -> dict[str, tuple[float, float | None, float]]:
        """Each matrix metric as an accuracy, the accuracy subtracted from it if any, and an effective size.

        That is the size of a single test set that would be as uncertain as the several behind the metric.
        """
        curves, sizes = self.curves, np.array(self.test_sizes, float)
        stages = [accuracy for accuracy in curves.stage_accuracies if accuracy is not None]
        seen = sizes.cumsum()[-len(stages) :]
        terms: dict[str, tuple[float, float | None, float]] = {
            "final_accuracy": (stages[-1], None, seen[-1]),
            # Stages share samples, so their errors are taken to add up rather than cancel.
            "average_accuracy": (sum(stages) / len(stages), None, np.mean(seen**-0.5) ** -2),
        }
        if "base_classes" in self.details and sizes[0] and (new := sizes[1:].sum()):
            terms["base_accuracy"] = curves.last_row[0], None, sizes[0]
            terms["new_accuracy"] = sizes[1:] @ curves.last_row[1:] / new, None, new
        earlier = np.flatnonzero(sizes[:-1])
        if not len(earlier):
            return terms
        first, best, last = (
            np.take(part, earlier).mean() for part in (curves.diagonal, curves.column_maxima, curves.last_row)
        )
        size = len(earlier) ** 2 / (1 / sizes[earlier]).sum()
        return terms | {"forgetting": (best, last, size), "backward_transfer": (last, first, size)}

    def matrix_metrics(self) -> dict[str, float]:
        """final_accuracy, average_accuracy, forgetting and backward_transfer.

        Accuracies count every test sample alike. An experience with no test sample is left out.
        """
        found = {name: float(plus - (minus or 0)) for name, (plus, minus, _) in self.metric_terms().items()}
        return found | {name: found.get(name, 0.0) for name in ("forgetting", "backward_transfer")}

    def figures(self) -> dict[str, float]:
        return self.matrix_metrics() | super().figures()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.test_size or self.tested not in (None, self.test_size):
            raise ValueError("test_sizes must add up to `tested`, and to at least 1")
        if (self.accuracy_matrix is None) == (self.matrix_summary is None):
            raise ValueError("a run needs either accuracy_matrix or matrix_summary")
        if self.accuracy_matrix is not None:
            _check_triangular(self.accuracy_matrix, self.test_sizes)
        elif not self._summary_fits():
            raise ValueError("matrix_summary is not that of any matrix with these test_sizes")
        return self

    def _summary_fits(self) -> bool:
        curves, sizes = self.curves, np.array(self.test_sizes, float)
        return bool(
            len(sizes) == len(curves.diagonal) == len(curves.last_row) == len(curves.column_maxima) + 1
            and [stage is None for stage in curves.stage_accuracies] == (sizes.cumsum() == 0).tolist()
            and np.isclose(curves.stage_accuracies[-1] or 0, np.average(curves.last_row, weights=sizes))
            and np.less_equal(curves.diagonal, [*curves.column_maxima, curves.last_row[-1]]).all()
        )


class Level(Record):
    interval: Count
    frames_trained: Count


class SceneRun(Run):
    levels: list[Level] = Field(description="Each level passed, with the training it had taken.")
    accuracy_by_interval: list[tuple[Count, Fraction]] = Field(description="Of the weights kept at r_max.")
    ended_by: Literal["budget", "patience", "confirmations", "max_interval", "state_bytes"]
    rates_by_lag: list[tuple[Count, Fraction, Fraction]] = Field(
        default=[], description="Of the same weights: a lag, the hit rate and the false-alarm rate."
    )
    hand_built: Text | None = Field(default=None, description="Why the memory does not count as learned.")

    def figures(self) -> dict[str, float]:
        r_max, curve = self.levels[-1].interval if self.levels else 0, dict(self.accuracy_by_interval)
        accuracy = {"accuracy_at_r_max": curve[r_max]} if r_max in curve else {}
        return {"r_max": r_max} | accuracy | super().figures()
