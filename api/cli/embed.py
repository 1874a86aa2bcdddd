"""`kenyon embed`."""

from pathlib import Path
from typing import Annotated

import typer

from kenyon.data import DEFAULT_BACKBONE


def embed(
    path: Annotated[
        str, typer.Argument(help="A folder of class folders, an .npz of images, or cifar100 or cifar10.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.npz", help="Where to write the features.")],
    backbone: Annotated[
        str, typer.Option(metavar="NAME", help="Any pretrained timm model.")
    ] = DEFAULT_BACKBONE,
    device: Annotated[str, typer.Option(help="Where the backbone runs, such as cuda.")] = "cpu",
) -> None:
    """Turn images into a file of features, for --data."""
    from kenyon.data.datasets import embed_to_file
    from kenyon.data.sets.cifar import CIFAR_MARKERS

    source = path if path in CIFAR_MARKERS and not Path(path).exists() else Path(path)
    features = embed_to_file(source, out, backbone=backbone, device=device)
    count, size = features.x.shape
    typer.echo(
        f"Wrote {out}: {features.train_count:,} training and {count - features.train_count:,} test samples, "
        f"{len(features.classes):,} classes, {size:,} features, fingerprint {features.fingerprint}"
    )
