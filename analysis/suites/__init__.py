"""The named suites: a TOML file of runs here, and a report in `analysis.reports`."""

import pkgutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

# Named by string, so that listing the suites loads no plotting library.
_REPORTS = {
    "classes": "classes:report",
    "classes-tuning": "tuning:report",
    "connectome-agent": "connectome_agent:report",
    "mb-plus": "mb_plus:report",
    "mb-plus-mobilenet": "mb_plus:mobilenet_report",
    "mushroom-paper": "mushroom_paper:report",
    "mushroom-tuning": "tuning:report",
    "plasticity-claims": "plasticity_claims:report",
    "plasticity-paper": "plasticity_paper:report",
    "scenes": "scenes:report",
    "scenes-ablations": "scenes:ablations_report",
    "scenes-sizes": "scenes:sizes_report",
}


def named_suites() -> dict[str, Path]:
    return {name: Path(__file__).with_name(f"{name}.toml") for name in _REPORTS}


def report_of(name: str) -> Callable[[list[Any], Path], None]:
    """The function that finds a suite's entries in a list, and writes its tables and figures into a folder."""
    return partial(_write_report, name)


def _write_report(name: str, entries: list[Any], out: Path) -> None:
    from kenyon.analysis.reports.lookup import SuiteEntries

    suite = SuiteEntries(name, entries)
    pkgutil.resolve_name(f"kenyon.analysis.reports.{_REPORTS[name]}")(suite, out)
    suite.save_overrides(out)
