"""MkDocs hooks: the sources for the API reference, and the link to the leaderboard."""

import shutil
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority
from mkdocs.structure.nav import Link, Navigation

ROOT = Path(__file__).parents[2]
_SOURCES = TemporaryDirectory()


@event_priority(100)
def on_config(config: MkDocsConfig) -> None:
    """Lays the folders out under their import names, since griffe cannot follow setuptools' map."""
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["package-dir"]
    ignore = shutil.ignore_patterns("__pycache__", "*.json")
    for package, folder in folders.items():
        target = Path(_SOURCES.name, *package.split("."))
        shutil.copytree(ROOT / folder, target, ignore=ignore, dirs_exist_ok=True)
    config.plugins["mkdocstrings"].config.handlers["python"]["paths"] = [_SOURCES.name]


def on_nav(nav: Navigation, **_: object) -> None:
    """In mkdocs.yml, a strict build would take this link for a missing page."""
    nav.items.append(Link("Leaderboard", "../index.html"))


def on_shutdown() -> None:
    _SOURCES.cleanup()
