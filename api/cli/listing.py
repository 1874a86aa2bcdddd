"""`kenyon list`."""

import inspect
import sys
import tomllib
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from kenyon.agents.registry import BUILT_IN, load_agent, plugins, registered_names
from kenyon.analysis.suites import named_suites
from kenyon.data.errors import unknown_name
from kenyon.envs.catalogue import environments, find_env
from kenyon.envs.sources import declaration_of


def listing(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Show this one's settings.")] = None,
) -> None:
    """List environments, agents and suites; with NAME, its settings."""
    if name is None:
        _list_all()
    elif {name.removeprefix("kenyon:"), f"kenyon/{name}"} & environments().keys():
        _describe_environment(name)
    elif name in registered_names() or ":" in name or name.endswith(".py"):
        _describe_agent(name)
    elif declaration_of(name):
        _describe_data(name)
    elif name not in named_suites():
        raise unknown_name("name", name, [*environments(), *registered_names(), *named_suites()])
    if name in named_suites():  # a suite may share an agent's name
        typer.echo(f"# The suite {name}\n{named_suites()[name].read_text(encoding='utf-8')}", nl=False)


def _list_all() -> None:
    _section("Environments", [(env_id, env.description) for env_id, env in environments().items()])
    for task, title in (("classes", "Agents for classes"), ("scenes", "Agents for scenes")):
        _section(title, [(name, agent.description) for name, agent in BUILT_IN.items() if agent.task == task])
    _section("Agents from other packages", [(name, point.value) for name, point in plugins().items()])
    suites = {name: tomllib.loads(path.read_text(encoding="utf-8")) for name, path in named_suites().items()}
    _section("Suites", [(name, suite.get("description", "")) for name, suite in suites.items()])
    typer.echo("`kenyon list NAME` shows settings. Try: kenyon run kenyon/SplitDigits-v0 ncm")


def _describe_environment(name: str) -> None:
    from kenyon.envs.settings import help_of
    from kenyon.evaluation.protocols.protocol import protocol_of

    environment = find_env(name)
    protocol = protocol_of(environment)
    helps = {key: line for owner in protocol.declared(environment) for key, line in help_of(owner).items()}
    typer.echo(f"{environment.id}: {environment.description}\n")
    _describe_data(environment.parts.get("data_set"))
    defaults = protocol.defaults_of(environment)
    if "backbone" in defaults:
        defaults["backbone"] = environment.default_backbone
    _section("Settings (--env-set K=V)", [(key, _shown(defaults[key]), line) for key, line in helps.items()])
    _section(
        "Metrics; the first one ranks", [(metric.name, metric.meaning) for metric in protocol.info().metrics]
    )
    _section(
        "Published figures", [(one.method, f"{one.value:g}", one.source) for one in environment.published]
    )


def _describe_data(data_set: Any) -> None:
    if declared := declaration_of(data_set):
        facts = [(key, getattr(declared, key)) for key in ("source", "split", "licence", "citation")]
        _section(f"Data: {declared.name}", [fact for fact in facts if fact[1]])


def _describe_agent(name: str) -> None:
    from kenyon.agents.interface import settings_of

    cls = load_agent(name)
    typer.echo(f"{name}: {inspect.getdoc(cls) or cls.__name__}\n")
    rows = [(key, _shown(setting.default), setting.help) for key, setting in settings_of(cls).items()]
    _section("Settings (--set K=V)", rows or [("none",)])


def _shown(default: Any) -> str:
    from kenyon.evaluation.running.identity import as_json
    from kenyon.leaderboard.text import format_setting

    return "(required)" if default is inspect.Parameter.empty else format_setting(as_json(default))


def _section(title: str, rows: Sequence[tuple[str, ...]]) -> None:
    from rich.console import Console
    from rich.table import Table

    if rows:
        table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
        for row in rows:
            table.add_row(*row)
        console = Console(
            markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200
        )
        typer.secho(title, bold=True)
        with console.capture() as captured:
            console.print(table)
        typer.echo("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
