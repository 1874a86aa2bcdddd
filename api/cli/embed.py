"""`kenyon embed`."""

from pathlib import Path
from typing import Annotated

import typer

from kenyon.cli import options
from kenyon.data import DEFAULT_BACKBONE, DEFAULT_TEXT_BACKBONE


def embed(
    path: Annotated[
        str,
        typer.Argument(
            help="Class folders, an .npz of images, a table of images or text, or a data set's name."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.npz", help="Where to write the features.")],
    backbone: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A model of timm, Transformers or sentence-transformers.",
            show_default=f"{DEFAULT_BACKBONE}, or {DEFAULT_TEXT_BACKBONE} for text",
        ),
    ] = None,
    interpolation: Annotated[
        str | None,
        typer.Option(metavar="bilinear|bicubic", help="For a timm model.", show_default="the model's own"),
    ] = None,
    device: options.BackboneDevice = "cpu",
    domains: Annotated[bool, typer.Option("--domains", help="The folders are DOMAIN/CLASS/.")] = False,
    columns: options.Columns = None,
) -> None:
    """Turn images or text into a file of features, for --data."""
    from kenyon.data.datasets import DATA_SETS, embed_to_file

    settings = options.column_settings(columns)
    source = path if path in DATA_SETS and not Path(path).exists() else Path(path)
    features = embed_to_file(
        source,
        out,
        backbone=backbone,
        device=device,
        interpolation=interpolation,
        by_domain=domains,
        **settings,
    )
    typer.echo(f"Wrote {out}, fingerprint {features.fingerprint}: {features.description}")
