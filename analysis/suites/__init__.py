"""The named suites: a TOML file of runs and a report for each."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any


def named_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def report_of(name: str) -> Callable[[list[Any], Path], None]:
    """The function that writes a suite's tables and figures into a folder, from its entries."""
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}").report
