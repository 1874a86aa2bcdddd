"""A class-incremental stream as an Avalanche benchmark. Importing this module needs the avalanche extra."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from kenyon.data.errors import UserError, import_extra
from kenyon.envs.catalogue import find_env
from kenyon.envs.classes.stream import ClassExperience, ClassStream, ClassTask

_scenarios = import_extra("avalanche.benchmarks.scenarios", "avalanche")
_utils = import_extra("avalanche.benchmarks.utils", "avalanche")
_TopK = import_extra("avalanche.evaluation.metrics.topk_acc", "avalanche").TopkAccuracyPluginMetric


class _Experience(_scenarios.DatasetExperience):  # type: ignore[name-defined]
    """As in Avalanche's classic benchmarks, a strategy may replace the dataset. BiC does."""

    @property
    def dataset(self) -> Any:
        return self._dataset

    @dataset.setter
    def dataset(self, dataset: Any) -> None:
        self._dataset = dataset


def _update_top_k(metric: Any, strategy: Any, update: Any = _TopK.update) -> None:
    """Avalanche's top-k accuracy, alone among its metrics, needs an experience to have `task_labels`.

    Ours have none, since with them every other metric's name would gain "/Task000".
    """
    if isinstance(strategy.experience, _Experience):
        metric._metric.update(strategy.mb_output, strategy.mb_y, 0)
    else:
        update(metric, strategy)


_TopK.update = _update_top_k


class Samples(torch.utils.data.Dataset):
    """Pairs of a tensor and its label, with a count of how many were read."""

    def __init__(self, pairs: Iterable[Sequence[Any]]) -> None:
        self.pairs = [(x, y) for x, y in pairs]
        self.reads = 0

    @classmethod
    def of_arrays(cls, x: np.ndarray, y: np.ndarray) -> Samples:
        # Each row owns its memory, so that a buffer which keeps one does not keep them all.
        return cls(zip(map(torch.Tensor.clone, torch.from_numpy(x)), y.tolist(), strict=True))

    @classmethod
    def of_experience(cls, experience: ClassExperience) -> Samples:
        return cls.of_arrays(*next(experience.batches(len(experience))))

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        self.reads += 1
        return self.pairs[index]


def avalanche_benchmark(env_id: str, seed: int = 0, **env_params: Any) -> Any:
    """The stream that the evaluator gives an agent for `seed`, as `train_stream` and `test_stream`.

    Samples are `(x, y, task label)`. The task label is always 0.
    """
    environment = find_env(env_id).under(env_params)
    if not environment.has_classes:
        raise UserError(f"{env_id} has no Avalanche view: only class-incremental environments do.")
    settings: dict[str, Any] = {**environment.settings, **env_params}
    return stream_benchmark(ClassTask(**environment.parts, settings=settings).stream(seed), seed)


def stream_benchmark(stream: ClassStream, seed: int) -> Any:
    train = [Samples.of_experience(experience) for experience in stream.experiences(seed)]
    test = [Samples.of_arrays(*stream.test_set(index)) for index in range(len(train))]
    benchmark = as_benchmark(stream.groups, len(stream.class_names), train=train, test=test)
    benchmark.class_names = list(stream.class_names)
    benchmark.observation_space = stream.observation_space
    return benchmark


def as_benchmark(groups: Sequence[Sequence[int]], classes: int, **streams: Sequence[Samples]) -> Any:
    """A benchmark whose experience i holds the labels `groups[i]`, out of `classes` in all.

    Labels are numbered by first arrival. A stream shorter than `groups` holds the last experiences.
    """
    benchmark = _scenarios.CLScenario(
        [
            _scenarios.EagerCLStream(name, [_Experience(dataset=_as_dataset(samples)) for samples in stream])
            for name, stream in streams.items()
        ]
    )
    # known[i] classes have come before experience i.
    known = np.maximum.accumulate([0, *(max(group) + 1 for group in groups)]).tolist()
    # What Avalanche's classic benchmarks have, and iCaRL and the confusion matrix read. iCaRL cuts
    # `classes_order` by these counts and sizes its head by their sum, so each class counts once, where it is
    # new, and those still to come count at the end.
    benchmark.n_classes_per_exp = np.diff(known + [classes] * (known[-1] < classes)).tolist()
    benchmark.n_classes, benchmark.n_experiences = classes, len(groups)
    benchmark.classes_order = list(range(classes))
    for stream in benchmark.streams.values():
        stream.benchmark = benchmark
        for index, experience in enumerate(stream, len(groups) - len(stream)):
            experience.benchmark, experience.current_experience = benchmark, index
            experience.classes_in_this_experience = sorted(experience.dataset.targets.uniques)
            experience.previous_classes = list(range(known[index]))
            experience.classes_seen_so_far = list(range(known[index + 1]))
            experience.future_classes = list(range(known[index + 1], classes))
    return benchmark


def _as_dataset(samples: Samples) -> Any:
    # LwF and DER need this class of dataset, and task labels in each sample.
    attributes = [
        _utils.DataAttribute([y for _, y in samples.pairs], "targets"),
        _utils.TaskLabels(_utils.flat_data.ConstantSequence(0, len(samples))),
    ]
    return _utils.classification_dataset.TaskAwareSupervisedClassificationDataset(
        [samples], data_attributes=attributes
    )
