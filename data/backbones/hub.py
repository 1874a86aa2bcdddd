"""Models of Transformers and sentence-transformers. Their weights are safetensors, and they bring no code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn

from kenyon.data.errors import UserError, import_extra
from kenyon.data.readers.images import pixels_of

_DOWNLOADED = ["*.json", "*vocab*.txt", "*merges.txt", "*.model", "model*.safetensors", "*/model.safetensors"]
_TEXT_BATCH = 16


def downloaded(name: str) -> Path:
    """The folder of OWNER/MODEL or OWNER/MODEL@REVISION in Hugging Face's cache, named by its commit."""
    hub = import_extra("huggingface_hub", "transformers")
    repository, _, revision = name.partition("@")
    try:
        return Path(hub.snapshot_download(repository, revision=revision or None, allow_patterns=_DOWNLOADED))
    except Exception as error:  # the hub client and its HTTP library share no base class
        raise UserError(
            f"{name} could not be downloaded from Hugging Face ({_first_line(error)}). Check its name, "
            "the network, and whether it needs a login; or pass a file that `kenyon embed` wrote elsewhere."
        ) from error


def load_model(folder: Path, name: str) -> ImageModel | TextModel:
    pickled = [file.parent for file in folder.rglob("pytorch_model*.bin")]
    if not all(any(place.glob("*.safetensors")) for place in [folder, *pickled]):
        raise UserError(f"{name} lacks weights as safetensors, and no others are read. Choose another model.")
    for_images = (folder / "preprocessor_config.json").exists() and not (folder / "modules.json").exists()
    extra = "transformers" if for_images else "text"
    with _quiet(import_extra("transformers", extra)):
        try:
            return ImageModel(folder) if for_images else TextModel(folder)
        except UserError:
            raise
        except Exception as error:  # each architecture fails in its own way
            raise UserError(
                f"{name} could not be loaded as a backbone ({_first_line(error)}). It must be an image or "
                "text encoder that needs no code of its own. Give a timm model as hf-hub:OWNER/MODEL."
            ) from error


class ImageModel(nn.Module):
    """Gives the model's pooled output; its class token if its pooler is untrained; or else an average."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        from transformers import AutoImageProcessor, AutoModel

        self.processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        model, report = AutoModel.from_pretrained(
            folder,
            trust_remote_code=False,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
        )
        if model.config.is_encoder_decoder:
            raise ValueError("it has a decoder")
        # Transformers fills missing weights with random numbers, as it does the pooler of a ViT classifier.
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
            raise ValueError(f"its weights lack {missing[0]}")
        self.has_random_pooler = bool(report["missing_keys"])
        if hasattr(model.config, "mask_ratio"):  # a masked autoencoder would hide patches at random
            model.config.mask_ratio = 0.0
        self.model = getattr(model, "vision_model", model)

    def prepared(self, images: np.ndarray) -> torch.Tensor:
        pictures = (Image.fromarray(pixels_of(image)) for image in images)
        inputs = [self.processor(picture, return_tensors="pt")["pixel_values"] for picture in pictures]
        if len({one.shape for one in inputs}) > 1:
            raise UserError("The backbone does not bring images to one size. Resize them, or choose another.")
        return torch.cat(inputs).contiguous(memory_format=torch.channels_last)

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        output = self.model(pixel_values=batch)
        if self.has_random_pooler:
            return output.last_hidden_state[:, 0]
        if (pooled := output.get("pooler_output")) is not None:
            return pooled.flatten(1)
        states = output.last_hidden_state
        return states.mean((2, 3) if states.ndim == 4 else 1)


class TextModel:
    def __init__(self, folder: Path) -> None:
        self.model = import_extra("sentence_transformers", "text").SentenceTransformer(
            str(folder),
            device="cpu",
            trust_remote_code=False,
            model_kwargs={"use_safetensors": True, "dtype": torch.float32},
        )

    def __call__(self, texts: np.ndarray) -> np.ndarray:
        return self.model.encode(texts.tolist(), batch_size=_TEXT_BATCH, show_progress_bar=False)


@contextmanager
def _quiet(transformers: Any) -> Iterator[None]:
    """Loading warns of the unused classifier and of the untrained pooler, neither of which is read."""
    logging = transformers.logging
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
