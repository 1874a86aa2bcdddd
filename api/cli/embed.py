"""`kenyon embed`."""

from pathlib import Path
from typing import Annotated

import typer

from kenyon.data import DEFAULT_BACKBONE


def embed(
    path: Annotated[
        str, typer.Argument(help="A folder of class folders, an .npz of images, or a data set's name.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.npz", help="Where to write the features.")],
    backbone: Annotated[
        str, typer.Option(metavar="NAME", help="Any pretrained timm model.")
    ] = DEFAULT_BACKBONE,
    device: Annotated[str, typer.Option(help="Where the backbone runs, such as cuda.")] = "cpu",
    domains: Annotated[bool, typer.Option("--domains", help="The folders are DOMAIN/CLASS/.")] = False,
) -> None:
    """Turn images into a file of features, for --data."""
    from kenyon.data.datasets import DATA_SETS, embed_to_file

    source = path if path in DATA_SETS and not Path(path).exists() else Path(path)
    features = embed_to_file(source, out, backbone=backbone, device=device, by_domain=domains)
    typer.echo(f"Wrote {out}, fingerprint {features.fingerprint}: {features.description}")
