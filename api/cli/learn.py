"""`kenyon learn`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kenyon.cli import options
from kenyon.data.errors import UserError

if TYPE_CHECKING:
    from kenyon.classifier.estimator import Classifier


def learn(
    file: Annotated[Path, typer.Argument(metavar="MODEL.safetensors", help="It is made, or added to.")],
    source: Annotated[
        Path,
        typer.Argument(metavar="FOLDER", help="A folder of class folders, or a table of images or texts."),
    ],
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="FOLDER holds images of this one class, or is one.")
    ] = None,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of a new model: mb-plus, or a closed-form agent.")
    ] = None,
    backbone: Annotated[str | None, typer.Option(metavar="NAME", help="Of a new model.")] = None,
    settings: options.Set = None,
    columns: options.Columns = None,
    device: options.BackboneDevice = "cpu",
) -> None:
    """Teach a model new classes, or more samples of old ones."""
    from kenyon.classifier.estimator import Classifier
    from kenyon.classifier.lessons import lesson_in, spelled_as
    from kenyon.data.cache import locked
    from kenyon.leaderboard.text import printable

    if not file.is_file() and (file.exists() or file.suffix != ".safetensors"):
        raise UserError(f"The model comes first, and is a file whose name ends in .safetensors, not {file}.")
    x, labels = lesson_in(source, label, options.column_settings(columns))
    given = options.assignments(settings)
    # Held from reading to writing, so that each of two lessons at once builds on the other.
    with locked(file.resolve(), "Keep the model in a folder that you can write to."):
        if file.exists():
            model = Classifier.load(file, device=device)
            _refuse_changes(model, file, agent, backbone, given)
            known, had = model.classes_.tolist(), int(model.class_count_.sum())
        else:
            model = Classifier(agent or "mb-plus", backbone=backbone, settings=given, device=device)
            known, had = [], 0
        with warnings.catch_warnings(record=True) as caught:
            model.partial_fit(x, spelled_as(known, labels))
        if learned := model.class_count_.sum() - had:
            model.save(file)

    for warning in caught:
        typer.echo(f"Warning: {warning.message}", err=True)
    new = [printable(str(name)) for name in model.classes_.tolist() if name not in known]
    repeated = f", and passed over {len(x) - learned:,} taught before" * int(len(x) > learned)
    listed = f" New: {', '.join(new[:8])}{', ...' * (len(new) > 8)}." * bool(new)
    typer.echo(
        f"Learned {learned:,} sample(s){repeated}.{listed}\n{file} knows {len(model.classes_):,} class(es) "
        f"from {model.class_count_.sum():,} sample(s), with {model.agent} on {model.backbone_}."
    )


def _refuse_changes(
    model: Classifier, file: Path, agent: str | None, backbone: str | None, settings: dict[str, Any]
) -> None:
    from kenyon.classifier.learner import agent_settings
    from kenyon.data.backbones.names import full_name

    own, kept = model.settings or {}, ""
    if agent not in (None, model.agent):
        kept = f"the agent {model.agent}"
    elif backbone and (not model.backbone_ or full_name(backbone) != full_name(model.backbone_)):
        kept = f"the backbone {model.backbone_}"
    elif changed := [k for k, v in agent_settings(model.agent, own | settings).items() if own.get(k, v) != v]:
        kept = f"{changed[0]}={own[changed[0]]}"
    if kept:
        raise UserError(f"{file} has {kept}, which cannot change. Leave that option out, or name a new file.")
