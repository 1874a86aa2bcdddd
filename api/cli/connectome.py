"""`kenyon connectome`."""

from pathlib import Path
from typing import Annotated

import typer

from kenyon.data.connectome.service import NeuPrint
from kenyon.data.errors import UserError


def connectome(
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The export's CSV files or archive; by default it is downloaded."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where tables and figures go: results/connectome, unless --json."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    neuprint: Annotated[bool, typer.Option("--neuprint", help="Query a live neuPrint server.")] = False,
    server: Annotated[str, typer.Option(help="With --neuprint.")] = NeuPrint.server,
    dataset: Annotated[str, typer.Option(help="With --neuprint.")] = NeuPrint.dataset,
    timeout: Annotated[float, typer.Option(help="With --neuprint: seconds to wait.")] = NeuPrint.timeout,
) -> None:
    """Test whether the fly's feedback synapses mirror its forward ones."""
    from kenyon.analysis.connectome.report import ConnectomeReport
    from kenyon.analysis.connectome.symmetry import MBON07, PAM11
    from kenyon.data.connectome.load import load_connectome

    service = NeuPrint(server, dataset, timeout)
    if neuprint and data:
        raise UserError("--data and --neuprint are two sources. Give one of them.")
    if not neuprint and service != NeuPrint():
        raise UserError("--server, --dataset and --timeout need --neuprint.")
    report = ConnectomeReport(load_connectome(service if neuprint else data, needs=(MBON07, PAM11)))
    if out or not as_json:
        out = out or Path("results", "connectome")
        report.save(out)
        typer.echo(f"Wrote tables and figures to {out}", err=True)
    typer.echo(report.as_json() if as_json else report.as_text())
