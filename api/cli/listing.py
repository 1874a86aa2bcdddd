"""`kenyon list`."""

import inspect
import tomllib
from collections.abc import Iterable
from typing import Annotated, Any

import typer

from kenyon.agents.registry import BUILT_IN, load_agent, plugins, registered_names
from kenyon.analysis.suites import named_suites
from kenyon.data.errors import unknown_name
from kenyon.envs.catalogue import ENVIRONMENTS


def listing(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Show this one's settings.")] = None,
) -> None:
    """List environments, agents and suites; with NAME, its settings."""
    if name is None:
        _list_all()
    elif (env_id := "kenyon/" + name.rpartition("/")[2]) in ENVIRONMENTS:
        _describe_environment(env_id)
    elif name in registered_names() or ":" in name or name.endswith(".py"):
        _describe_agent(name)
    elif name not in named_suites():
        raise unknown_name("name", name, [*ENVIRONMENTS, *registered_names(), *named_suites()])
    if name in named_suites():  # a suite may share an agent's name
        typer.echo(f"# The suite {name}\n{named_suites()[name].read_text(encoding='utf-8')}", nl=False)


def _list_all() -> None:
    _section("Environments", [(env_id, env.description) for env_id, env in ENVIRONMENTS.items()])
    for task, title in (("classes", "Agents for classes"), ("scenes", "Agents for scenes")):
        _section(title, [(name, agent.description) for name, agent in BUILT_IN.items() if agent.task == task])
    _section("Agents from other packages", [(name, point.value) for name, point in plugins().items()])
    suites = {name: tomllib.loads(path.read_text(encoding="utf-8")) for name, path in named_suites().items()}
    _section("Suites", [(name, suite.get("description", "")) for name, suite in suites.items()])
    typer.echo("`kenyon list NAME` shows settings. Try: kenyon run kenyon/SplitDigits-v0 ncm")


def _describe_environment(env_id: str) -> None:
    from kenyon.evaluation.running.tasks import task_defaults

    typer.echo(f"{env_id}: {ENVIRONMENTS[env_id].description}\n")
    _section(
        "Settings (--env-set K=V)", [(key, _shown(value)) for key, value in task_defaults(env_id).items()]
    )


def _describe_agent(name: str) -> None:
    from kenyon.agents.interface import settings_of

    cls = load_agent(name)
    typer.echo(f"{name}: {inspect.getdoc(cls) or cls.__name__}\n")
    rows = [(key, _shown(setting.default)) for key, setting in settings_of(cls).items()]
    _section("Settings (--set K=V)", rows or [("none", "")])


def _shown(default: Any) -> str:
    from kenyon.evaluation.running.plan import as_json
    from kenyon.leaderboard.text import format_setting

    return "(required)" if default is inspect.Parameter.empty else format_setting(as_json(default))


def _section(title: str, rows: Iterable[tuple[str, str]]) -> None:
    if rows := list(rows):
        width = max(len(name) for name, _ in rows)
        typer.secho(title, bold=True)
        typer.echo("".join(f"  {name:{width}}  {text}".rstrip() + "\n" for name, text in rows))
