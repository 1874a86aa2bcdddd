"""What the site says of kenyon's own benchmarks and agents, which an entry does not hold."""

import ast
import shlex
from importlib.util import find_spec
from pathlib import Path

from kenyon.agents.registry import BUILT_IN
from kenyon.analysis.suites import standard_streams
from kenyon.data.backbones.embedding import interpolation_behind
from kenyon.envs.catalogue import environments
from kenyon.envs.sources import declaration_of
from kenyon.leaderboard.schema import Entry
from kenyon.leaderboard.site.guide import FEATURES_FILE, Guide, Method


def guide() -> Guide:
    questions = {name: environment.description for name, environment in environments().items()}
    methods = {name: _method(agent.target, agent.description) for name, agent in BUILT_IN.items()}
    return Guide(questions, methods, standard_streams(), _embedding_command)


def _method(target: str, description: str) -> Method:
    """Read from the agent's file, since importing some takes seconds."""
    module, _, name = target.partition(":")
    top, folder, *inner = module.split(".")
    spec = find_spec(f"{top}.{folder}")
    assert spec and spec.origin
    path = Path(spec.origin).parent.joinpath(*inner)
    source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text("utf-8")
    cls = next(
        node for node in ast.parse(source).body if isinstance(node, ast.ClassDef) and node.name == name
    )
    summary = (ast.get_docstring(cls) or "").partition("\n\n")[0].replace("`", "")
    return Method(f"{description}. {summary}".strip(), target, source)


def _embedding_command(entry: Entry) -> str | None:
    """The command that makes the features which an entry was given as a file, where kenyon can make them."""
    environment, backbone = environments().get(entry.env.id), str(entry.env.params.get("backbone"))
    data_set = environment and declaration_of(environment.parts.get("data_set"))
    if not data_set or not (mode := interpolation_behind(entry.env.data, data_set.checksum or "", backbone)):
        return None
    options = "--backbone", backbone, "--interpolation", mode, "--out", FEATURES_FILE
    return shlex.join(["kenyon", "embed", data_set.name, *options])
