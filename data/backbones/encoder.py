"""A backbone of any library, loaded once, that turns samples into features on every core."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from kenyon.data import DEFAULT_BACKBONE, DEFAULT_TEXT_BACKBONE
from kenyon.data.backbones import hub, network
from kenyon.data.backbones.names import LOCAL, folder_of, full_name, is_timm
from kenyon.data.errors import UserError
from kenyon.data.samples import kind_of

CPU_BATCH = 8  # small enough for a layer's output to stay in the core's cache
LARGE_BATCH = 64


class Encoder:
    """Call it with what `Samples.x` holds, images or text, for float32 (n, features).

    `name` opens the same backbone again. `revision` is the commit of its weights on the hub, the hash of a
    local folder's files, or "" where that is unknown. `takes` is "images" or "text".
    """

    def __init__(self, backbone: str, device: str = "cpu", interpolation: str | None = None) -> None:
        self._device = network.device_named(device)
        name, folder = full_name(backbone), folder_of(backbone)
        self.name = f"{LOCAL}{folder.absolute()}" if folder else name
        self._model: Any
        if is_timm(self.name):
            self._model = network.pretrained(self.name)
            revision = network.revision_of(self._model)
            if interpolation:
                self._model.pretrained_cfg["interpolation"] = interpolation
        else:
            files = folder or hub.downloaded(name)
            self._model, revision = hub.load_model(files, self.name), files.name
        self.revision = name.removeprefix("local:") if folder else revision
        self.takes = "text" if isinstance(self._model, hub.TextModel) else "images"
        module = self._model.model if self.takes == "text" else self._model
        self.weight_bytes = sum(parameter.nbytes for parameter in module.parameters())
        self.batch = CPU_BATCH if (self.takes, self._device.type) == ("images", "cpu") else LARGE_BATCH
        self._is_prepared = False

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        self.prepare(samples)
        batches = [samples[start : start + self.batch] for start in range(0, len(samples), self.batch)]
        if len(batches) == 1:
            return self.on_this_thread(samples)
        with self.threads() as each:
            return np.concatenate(list(each(self.on_this_thread, batches)))

    def prepare(self, samples: np.ndarray) -> None:
        """Refuse samples of the wrong kind. The first ones decide which speed-ups are exact enough."""
        if not len(samples):
            raise UserError("There are no samples to embed.")
        if (kind := kind_of(samples)) != self.takes:
            example = {"images": DEFAULT_BACKBONE, "text": DEFAULT_TEXT_BACKBONE}.get(kind, "none")
            raise UserError(
                f"{self.name} takes {self.takes}, and the data holds {kind}. "
                f"Choose a backbone for {kind}, such as {example}."
            )
        if self._is_prepared:
            return
        if self.takes == "text":
            self._model.model.to(self._device)
        else:
            probe = samples[:: math.ceil(len(samples) / CPU_BATCH)]
            self._model = network.Backbone(self._model, probe, str(self._device))
        self._is_prepared = True

    def on_this_thread(self, samples: np.ndarray) -> np.ndarray:
        """The features of some of the samples that `prepare` was given."""
        starts = range(0, len(samples), self.batch)
        features = np.concatenate([self._model(samples[start : start + self.batch]) for start in starts])
        if not np.isfinite(features).all():
            raise UserError(f"{self.name} gave NaN or infinite features. Try another backbone.")
        return features

    @contextmanager
    def threads(self) -> Iterator[Callable[..., Iterator[np.ndarray]]]:
        """A `map` that keeps every core busy through decoding and small layers, as torch's threads do not."""
        if self.takes == "text":  # a tokenizer cannot be shared between threads
            yield map
            return
        threads = torch.get_num_threads()
        pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)
