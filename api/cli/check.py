"""`kenyon check`."""

from typing import Annotated

import typer

from kenyon.cli import options

_COLOURS = {"ok": "green", "failed": "red", "skipped": "yellow"}


def check(
    agent: options.AgentName,
    settings: options.Set = None,
    env: Annotated[
        str | None,
        typer.Option(metavar="ID", help="By default a small one of each task that the agent does."),
    ] = None,
    env_settings: options.EnvSet = None,
    data: options.Data = None,
) -> None:
    """Test an agent against the rules; exit with 1 if it breaks one."""
    from kenyon.evaluation.check import check_agent

    agent_params, env_params = options.assignments(settings), options.assignments(env_settings, data)
    if data and not env:
        env = "kenyon/ClassIncremental-v0"
    with options.training(None):
        findings = check_agent(agent, env, agent_params, env_params)
    for env_id, found in findings.items():
        typer.secho(env_id, bold=True)
        for finding in found:
            verdict = typer.style(f"{finding.verdict:8}", fg=_COLOURS[finding.verdict])
            typer.echo(f"  {verdict}{finding.title}{': ' if finding.detail else ''}{finding.detail}")
    if any(finding.verdict == "failed" for found in findings.values() for finding in found):
        raise typer.Exit(1)
