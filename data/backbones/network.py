"""timm's pretrained networks, and making a network for images fast."""

import copy
import difflib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from kenyon.data.errors import UserError, import_extra
from kenyon.data.readers.images import pixels_of

# The least cosine between the original network's features and those of a faster form.
FOLDED_COSINE = 0.99999
BFLOAT16_COSINE = 0.999
_WEIGHT_FILES = ("model.safetensors", "open_clip_model.safetensors", "pytorch_model.bin")


def full_name(name: str) -> str:
    """timm's current name for the weights, with their tag: resnet18 is resnet18.a1_in1k."""
    timm = import_extra("timm", "vision")
    known = timm.list_pretrained()
    if ":" in name:  # timm's hf-hub: and local-dir: sources
        name = name.replace("hf_hub:", "hf-hub:", 1).removesuffix("@main")
        listed = name.removeprefix("hf-hub:timm/")
        return listed if listed in known else name
    architecture, _, tag = name.partition(".")
    if renamed := timm.models.get_deprecated_models().get(architecture):
        architecture, _, renamed_tag = renamed.partition(".")
        tag = tag or renamed_tag
    if not tag and timm.is_model_pretrained(architecture):
        tag = timm.get_pretrained_cfg(architecture).tag
    if (current := f"{architecture}.{tag}" if tag else architecture) in known:
        return current
    nearest = difflib.get_close_matches(name, known if "." in name else timm.list_models(), n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else "timm.list_pretrained() lists the names."
    if nearest == [name]:
        hint = "timm has that architecture, but no pretrained weights for it."
    raise UserError(f"Unknown backbone {name!r}. {hint}")


def interpolation_of(name: str) -> str:
    """How the model with this full name wants its images resized."""
    if ":" in name:
        config: Any = pretrained(name).pretrained_cfg
        return config["interpolation"]
    return import_extra("timm", "vision").get_pretrained_cfg(name).interpolation


def pretrained(name: str) -> nn.Module:
    """The network with this full name, without its classifier."""
    timm = import_extra("timm", "vision")
    try:
        return timm.create_model(name, pretrained=True, num_classes=0)
    except Exception as error:  # the hub client and the weight readers share no base class
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"The weights of {name} could not be loaded ({cause}). They are downloaded once from "
            "Hugging Face: check the network, or pass a file that `kenyon embed` wrote elsewhere."
        ) from error


def revision_of(network: Any) -> str:
    """The commit on the hub that timm has just loaded this network's weights from, or ""."""
    from huggingface_hub import try_to_load_from_cache

    config = network.pretrained_cfg
    repository, _, revision = (config.get("hf_hub_id") or "").partition("@")
    for file in filter(None, (config.get("hf_hub_filename"), *_WEIGHT_FILES) if repository else ()):
        if isinstance(path := try_to_load_from_cache(repository, file, revision=revision or None), str):
            return Path(path).parts[-1 - len(Path(file).parts)]
    return ""


def device_named(device: str) -> torch.device:
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(f"The device {device!r} is not available here. Try 'cpu'.") from error


class Backbone:
    """Call it with uint8 images, (n, height, width, 3), or with an array of ImageFile objects."""

    def __init__(self, network: Any, probe: np.ndarray, device: str = "cpu") -> None:
        """Each speed-up is kept only if it leaves the features of the `probe` images as they were.

        The network is timm's, or has a method `prepared` that makes its input from images.
        """
        self._input = getattr(network, "prepared", None) or _TimmInput(network.pretrained_cfg)
        self.device = device_named(device)
        self.network = network.eval().requires_grad_(False).to(self.device)
        batch = self._input(probe).to(self.device)
        try:
            expected = _features(self.network, batch)
        except (RuntimeError, AssertionError, AttributeError, TypeError, ValueError) as error:
            raise UserError(
                f"The backbone gives no features for images of shape {tuple(batch.shape[1:])} ({error}). "
                "Check input_size in its config.json, or choose another backbone."
            ) from error
        self._adopt_if_alike(lambda: _folded(self.network, batch[:1]), batch, expected, FOLDED_COSINE)
        if getattr(network, "global_pool", None) == "token":
            self._adopt_if_alike(lambda: _ending_on_class_token(self.network), batch, expected, FOLDED_COSINE)
        if _has_bfloat16(self.device):
            self._adopt_if_alike(lambda: _in_bfloat16(self.network), batch, expected, BFLOAT16_COSINE)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return _features(self.network, self._input(images).to(self.device)).cpu().numpy()

    def _adopt_if_alike(
        self, build: Callable[[], nn.Module], batch: torch.Tensor, expected: torch.Tensor, cosine: float
    ) -> None:
        try:
            faster = build()
            agreement = torch.cosine_similarity(_features(faster, batch), expected).min()
        except RuntimeError, AttributeError:  # a network that needs float32, or looks inside its norms
            return
        if agreement >= cosine:
            self.network = faster


class _TimmInput:
    """The whole image, resized and normalised as a timm model's configuration says."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.channels, *self.size = config["input_size"]
        self.interpolation = config["interpolation"]
        if self.channels not in (1, 3) or self.interpolation.upper() not in Image.Resampling.__members__:
            raise UserError(
                f"The backbone asks for {self.channels} channels and {self.interpolation} resizing. Choose "
                "one for grey or RGB images and a filter of Pillow's, or give your own features as an .npz."
            )
        self.mean, self.std = (torch.tensor(config[key])[:, None, None] for key in ("mean", "std"))
        if self.channels == 1:
            self.mean, self.std = self.mean.mean(), self.std.mean()

    def __call__(self, images: np.ndarray) -> torch.Tensor:
        batch = torch.empty(len(images), self.channels, *self.size, memory_format=torch.channels_last)
        for slot, image in zip(batch.split(1), images, strict=True):
            slot.copy_(self._input(pixels_of(image)))
        return batch

    def _input(self, image: np.ndarray) -> torch.Tensor:
        if self.interpolation != "bilinear" or self.channels == 1:  # through Pillow, as timm does
            picture = Image.fromarray(image).convert("L" if self.channels == 1 else "RGB")
            picture = picture.resize(self.size[::-1], Image.Resampling[self.interpolation.upper()])
            return self._normalised(
                torch.tensor(np.atleast_3d(np.asarray(picture)))[None].permute(0, 3, 1, 2)
            )
        pixels = torch.tensor(image)[None].permute(0, 3, 1, 2)
        if image.size > 3 * math.prod(self.size):  # shrinking is far cheaper in 8 bits
            return self._normalised(self._bilinear(pixels))
        return self._bilinear(self._normalised(pixels))

    def _normalised(self, pixels: torch.Tensor) -> torch.Tensor:
        return pixels.float().div_(255).sub_(self.mean).div_(self.std)

    def _bilinear(self, pixels: torch.Tensor) -> torch.Tensor:
        return nn.functional.interpolate(pixels, self.size, mode="bilinear", antialias=True)


def _features(network: nn.Module, batch: torch.Tensor) -> torch.Tensor:
    """(n, features). Tokens, or the positions of a feature map, are averaged."""
    with torch.inference_mode():
        output = network(batch.to(next(network.parameters()).dtype)).float()
    if output.ndim == 2:
        return output
    if output.ndim == 4 and output.shape[3] != network.num_features:  # channels first
        output = output.movedim(1, -1)
    return output.flatten(1, -2).mean(1)


def _has_bfloat16(device: torch.device) -> bool:
    # Without the instructions bfloat16 is emulated, and slower than float32.
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _in_bfloat16(network: nn.Module) -> nn.Module:
    network = copy.deepcopy(network).bfloat16()
    for module in network.modules():
        if getattr(module, "fused_attn", False) and next(module.parameters()).is_cpu:
            vars(module)["fused_attn"] = False  # the fused kernel is slower on a CPU in bfloat16
    return network


def _ending_on_class_token(network: nn.Module) -> nn.Module:
    """A copy of a vision transformer whose last block skips the tokens that nothing reads."""
    network = copy.deepcopy(network)
    last = list(network.get_submodule("blocks").children())[-1]
    for layer in ("attn.proj", "norm2"):
        last.get_submodule(layer).register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1])
    return network


def _folded(network: nn.Module, batch: torch.Tensor) -> nn.Module:
    """A channels-last copy in which each convolution has absorbed the batch norm that it feeds."""
    network = copy.deepcopy(network)
    names = {module: name for name, module in network.named_modules()}
    outputs: dict[torch.Tensor, Any] = {}
    pairs: dict[Any, Any] = {}

    def watch(module: nn.Module, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            outputs[output] = module
        elif inputs[0] in outputs:
            pairs[outputs[inputs[0]]] = module

    hooks = [m.register_forward_hook(watch) for m in names if isinstance(m, nn.Conv2d | nn.BatchNorm2d)]
    network(batch)
    for hook in hooks:
        hook.remove()
    for convolution, norm in pairs.items():
        network.set_submodule(names[convolution], fuse_conv_bn_eval(convolution, norm))
        network.set_submodule(names[norm], getattr(norm, "act", nn.Identity()))  # timm's norms may activate
    return network.to(memory_format=torch.channels_last)
