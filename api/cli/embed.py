"""`kenyon embed`."""

from pathlib import Path
from typing import Annotated

import typer

from kenyon.cli.options import assignments
from kenyon.data import DEFAULT_BACKBONE, DEFAULT_TEXT_BACKBONE
from kenyon.data.errors import unknown_name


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
    device: Annotated[str, typer.Option(help="Where the backbone runs, such as cuda.")] = "cpu",
    domains: Annotated[bool, typer.Option("--domains", help="The folders are DOMAIN/CLASS/.")] = False,
    columns: Annotated[
        list[str] | None,
        typer.Option("--env-set", metavar="K=V", help="A table's setting, such as label_column=NAME."),
    ] = None,
) -> None:
    """Turn images or text into a file of features, for --data."""
    from kenyon.data.datasets import DATA_SETS, embed_to_file
    from kenyon.envs.sources import COLUMN_SETTINGS

    settings = assignments(columns)
    for name in settings.keys() - set(COLUMN_SETTINGS):
        raise unknown_name("setting of a table", name, COLUMN_SETTINGS)
    source = path if path in DATA_SETS and not Path(path).exists() else Path(path)
    features = embed_to_file(source, out, backbone=backbone, device=device, by_domain=domains, **settings)
    typer.echo(f"Wrote {out}, fingerprint {features.fingerprint}: {features.description}")
