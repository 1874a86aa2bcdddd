"""A plastic layer run one frame at a time, in place and without torch, whose cost per call would dominate."""

import numpy as np
import torch

from kenyon.agents.kernels import plasticity
from kenyon.agents.plastic.layer import PlasticLayer
from kenyon.agents.plastic.scan import STEEPNESS


class Stepper:
    """Holds a copy of the layer's weights as they are now."""

    def __init__(self, layer: PlasticLayer) -> None:
        with torch.no_grad():
            tensors = layer.weight.T, layer.gain.T, layer.bias, layer.decay.expand(layer.units)
            self.weights = [tensor.cpu().numpy().copy() for tensor in tensors]
        self.steepness, self.inputs, self.units = STEEPNESS[layer.activation], layer.inputs, layer.units

    def blank_trace(self, streams: int) -> np.ndarray:
        return np.zeros((streams, self.inputs, self.units), np.float32)

    def __call__(self, x: np.ndarray, trace: np.ndarray) -> np.ndarray:
        """Activity (streams, units) for frames (streams, inputs). It advances `trace` in place."""
        # The kernel checks no bounds.
        if x.shape[1:] != (self.inputs,) or trace.shape != (len(x), self.inputs, self.units):
            raise ValueError(f"Frames must be (streams, {self.inputs}), with their own state, not {x.shape}.")
        if trace.dtype != np.float32 or not trace.flags.c_contiguous:
            raise ValueError("The state must be the contiguous float32 arrays that act returned.")
        h, recalled = np.empty((2, len(x), 1, self.units), np.float32)
        frames = np.ascontiguousarray(x, np.float32)[:, None]
        plasticity.forward(*self.weights, self.steepness, frames, trace, h, recalled)
        return h[:, 0]
