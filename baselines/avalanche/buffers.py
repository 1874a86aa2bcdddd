"""Making an Avalanche strategy hold only the samples that it keeps.

Its buffers are views, which keep every experience they came from alive: all the data, at any buffer size.
"""

import gc
from types import FunctionType, ModuleType
from typing import Any

import torch

from kenyon.agents.reachable import reachable
from kenyon.envs import import_extra
from kenyon.envs.classes.avalanche import Samples

_utils = import_extra("avalanche.benchmarks.utils", "avalanche")


def compact_datasets(strategy: object) -> None:
    """Rebuild in place each dataset that the strategy refers to, from the same samples in the same order."""
    for dataset in _outermost(strategy, _utils.AvalancheDataset):
        if len(dataset) and not _has_transforms(dataset):  # a rebuild would freeze random augmentations
            attributes = [_compacted(attribute) for attribute in dataset._data_attributes.values()]
            samples = Samples(dataset[index][:2] for index in range(len(dataset)))
            rebuilt = type(dataset)([samples], data_attributes=attributes, collate_fn=dataset.collate_fn)
            vars(dataset).update(vars(rebuilt))


def _compacted(attribute: Any) -> Any:
    if isinstance(attribute.data, _utils.flat_data.ConstantSequence):  # Avalanche cannot join one to a list
        return attribute
    return _utils.DataAttribute(list(attribute), attribute.name, attribute.use_in_getitem)


def _has_transforms(dataset: object) -> bool:
    kinds = _utils.transform_groups
    return any(
        type(groups) is not kinds.EmptyTransformGroups
        for groups in _outermost(dataset, kinds.TransformGroups)
    )


def _outermost(root: object, kind: Any) -> list[Any]:
    """The instances of `kind` under `root` that can be reached without passing through another."""
    dead_ends = (kind, torch.Tensor, Samples, type, ModuleType, FunctionType)
    found = reachable([root], lambda item: () if isinstance(item, dead_ends) else gc.get_referents(item))
    return [item for item in found if isinstance(item, kind)]
