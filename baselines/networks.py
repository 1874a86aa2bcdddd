"""The networks that `model` can name. Each gives a logit for each class."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn

from kenyon.agents.loading import load_object
from kenyon.envs import UserError, import_extra, unknown_name

LINEAR, MLP, SLIM_RESNET = "linear", "mlp", "slim-resnet18"
Shape = tuple[int, ...]


def network_named(model: str, shape: Shape, classes: int, hidden: Shape, pretrained: bool) -> nn.Module:
    """`hidden` holds the widths of the hidden layers of mlp."""
    is_users = ":" in model and not model.startswith(("hf-hub:", "local-dir:"))
    if pretrained and (is_users or model in (LINEAR, MLP, SLIM_RESNET)):
        raise UserError(f"{model} has no pretrained weights. Name a model of timm, or leave pretrained out.")
    if model == LINEAR:
        return linear_head(shape, classes)
    if model == MLP:
        widths = pairwise((math.prod(shape), *hidden))
        layers = [layer for pair in widths for layer in (_Linear(*pair), nn.ReLU())]
        return nn.Sequential(nn.Flatten(), *layers, _Linear(hidden[-1], classes))
    if is_users:
        make: Any = load_object(model)
        needs = (
            f"{model} must take (shape, classes) and return a torch.nn.Module for samples of shape {shape}"
        )
    else:
        make = slim_resnet18 if model == SLIM_RESNET else partial(timm_network, model, pretrained=pretrained)
        needs = f"{model} does not fit images of shape {shape}. Set the environment's image_size"
    return _checked(model, partial(make, shape, classes), shape, classes, needs)


def linear_head(shape: Shape, classes: int) -> nn.Module:
    layer = _Linear(math.prod(shape), classes)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)  # the loss is convex, so random weights would only add noise
    return nn.Sequential(nn.Flatten(), layer)


def slim_resnet18(shape: Shape, classes: int) -> nn.Module:
    """ResNet-18 for small images, with 20 channels in place of 64, as in Lopez-Paz and Ranzato (2017)."""
    _require_images(SLIM_RESNET, shape)
    widths = [20, 20, 20, 40, 40, 80, 80, 160, 160]
    return nn.Sequential(
        Normalised([0.5], [0.25]),
        _convolution(shape[0], widths[0], 3, stride=1),
        nn.ReLU(inplace=True),
        *(_Residual(*pair) for pair in pairwise(widths)),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(widths[-1], classes),
    ).to(memory_format=torch.channels_last)


def timm_network(name: str, shape: Shape, classes: int, pretrained: bool) -> nn.Sequential:
    """Its own normalisation, then the network. With no classes it gives features."""
    if len(shape) != 3:
        raise UserError(
            f"On features, model must be {LINEAR}, {MLP}, module:function or file.py:function, not {name!r}. "
            "Networks for images need --env-set backbone=pixels."
        )
    timm = import_extra("timm", "vision")
    if ":" not in name and not timm.is_model(name):
        raise unknown_name("model", name, [LINEAR, MLP, SLIM_RESNET, *timm.list_models()])
    try:
        network = timm.create_model(name, pretrained=pretrained, num_classes=classes, in_chans=shape[0])
    except Exception as error:  # the hub client and the weight readers share no base class
        raise UserError(f"timm could not load {name}: {str(error).strip().splitlines()[:1]}") from error
    mean, deviation = (network.pretrained_cfg[key][: shape[0]] for key in ("mean", "std"))
    return nn.Sequential(Normalised(mean, deviation), network)


def compute_in_bfloat16(network: nn.Module) -> None:
    """Its weights and its output stay in float32."""
    network.forward = MethodType(_forward_in_bfloat16, network)  # unlike a closure, it follows a deep copy


def _forward_in_bfloat16(network: nn.Module, x: Tensor) -> Tensor:
    with torch.autocast(x.device.type, torch.bfloat16):
        return type(network).forward(network, x).float()


class Normalised(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        for name, values in (("mean", mean), ("deviation", deviation)):
            self.register_buffer(name, torch.tensor(values)[:, None, None], persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation


class _Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        # On a test batch oneDNN repays its conversions: on AMD chips it is twice as fast as torch's BLAS.
        large = len(input) >= 128 and input.is_cpu and not torch.is_grad_enabled()
        if large and torch.backends.mkldnn.is_available() and not torch.is_autocast_enabled("cpu"):
            return super().forward(input.to_mkldnn()).to_dense()
        return super().forward(input)


class _Residual(nn.Module):
    """One that widens also halves the height and the width."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        first, second = _convolution(inputs, outputs, 3, stride), _convolution(outputs, outputs, 3, stride=1)
        self.branch = nn.Sequential(first, nn.ReLU(inplace=True), second)
        self.shortcut = nn.Identity() if stride == 1 else _convolution(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x).add_(self.shortcut(x)).relu_()


def _convolution(inputs: int, outputs: int, side: int, stride: int) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, side, stride, padding=side // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


def _require_images(model: str, shape: Shape) -> None:
    if len(shape) != 3:
        raise UserError(f"{model} takes images, not features. Give --env-set backbone=pixels.")


def _checked(model: str, make: Callable[[], nn.Module], shape: Shape, classes: int, needs: str) -> nn.Module:
    try:
        module = make()
        with torch.no_grad():
            answer = tuple(module.eval()(torch.zeros(2, *shape)).shape)
    except UserError:
        raise
    except Exception as error:  # someone else's code can raise anything
        raise UserError(f"{needs}. It failed with {type(error).__name__}: {error}") from error
    if answer != (2, classes):
        raise UserError(
            f"{model} must give one logit per class, shape (2, {classes}) for 2 samples, not {answer}."
        )
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise UserError(f"{model} has no parameter to train.")
    return module
