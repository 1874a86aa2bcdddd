"""`kenyon predict`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from kenyon.cli import options
from kenyon.data.errors import UserError


def predict(
    file: Annotated[Path, typer.Argument(metavar="MODEL.safetensors", help="From `kenyon learn`.")],
    samples: Annotated[
        list[str],
        typer.Argument(metavar="IMAGE...", help="Images or folders of them; for a text model, texts."),
    ],
    as_json: options.Json = False,
    device: options.BackboneDevice = "cpu",
) -> None:
    """Give each image its likeliest class, with the confidence."""
    from kenyon.classifier.estimator import Classifier
    from kenyon.classifier.lessons import images_in
    from kenyon.leaderboard.text import printable

    model = Classifier.load(file, device=device)
    if not model.backbone_:
        raise UserError(f"{file} learned from features, and has no backbone. Use kenyon.Classifier.load.")
    key = "text" if model.takes_ == "text" else "path"
    if key == "path":
        found = (images_in(Path(given)) if Path(given).is_dir() else [given] for given in samples)
        samples = [str(image) for images in found for image in images]
    probabilities = model.predict_proba(samples)
    rows = zip(samples, model.classes_[probabilities.argmax(1)].tolist(), probabilities.max(1), strict=True)
    if as_json:
        typer.echo(
            json.dumps([{key: name, "label": label, "confidence": sure} for name, label, sure in rows])
        )
    else:
        lines = (f"{printable(name)}\t{printable(str(label))}\t{sure:.3f}" for name, label, sure in rows)
        typer.echo("\n".join(lines))
