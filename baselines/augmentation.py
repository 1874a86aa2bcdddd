"""Random changes to the images that a network trains on, by torchvision's transforms."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from kenyon.envs import UserError, import_extra, unknown_name

Transforms = str | Sequence[str] | dict[str, dict[str, Any]]  # names, or each name's arguments


class Augmentation:
    """`latest` is the batch that the network last trained on."""

    def __init__(self, transforms: Transforms, shape: tuple[int, ...]) -> None:
        if len(shape) != 3:
            raise UserError("augment changes images, not features. Give --env-set backbone=pixels.")
        if not isinstance(transforms, Mapping):
            transforms = {name: {} for name in ([transforms] if isinstance(transforms, str) else transforms)}
        self.latest: Tensor | None = None
        try:
            self._steps = nn.Sequential(*(_named(*pair, shape) for pair in transforms.items()))
            with torch.random.fork_rng(devices=[]):
                result = tuple(self._steps(torch.zeros(shape)).shape)
        except UserError:
            raise
        except Exception as error:  # each transform refuses in its own way
            raise UserError(f"augment={transforms} fails on an image of shape {shape}: {error}") from error
        if result != shape:
            raise UserError(f"augment must keep the images' shape {shape}, and gives {result}.")

    @contextmanager
    def before(self, network: nn.Module) -> Iterator[None]:
        """Within, all that the network trains on is changed. A buffer keeps the originals."""
        hook = network.register_forward_pre_hook(self._changed)
        try:
            yield
        finally:
            hook.remove()
            self.latest = None

    def _changed(self, network: nn.Module, inputs: tuple[Tensor]) -> Tensor | None:
        if not network.training:
            return None
        # One at a time, since a transform draws once for a whole batch.
        self.latest = torch.stack([self._steps(image) for image in inputs[0]])
        return self.latest


def _named(name: str, arguments: dict[str, Any], shape: tuple[int, ...]) -> nn.Module:
    library = import_extra("torchvision.transforms.v2", "vision")
    known = {
        key: cls
        for key, cls in vars(library).items()
        if isinstance(cls, type) and issubclass(cls, library.Transform)
    }
    if (cls := next((cls for key, cls in known.items() if key.lower() == name.lower()), None)) is None:
        raise unknown_name("transform", name, known)
    if cls is library.Normalize:
        raise UserError("Test images would not be normalised. Leave Normalize out, or put it in your model.")
    size = {"size": shape[1:]} if "size" in inspect.signature(cls).parameters else {}
    return cls(**size | arguments)
