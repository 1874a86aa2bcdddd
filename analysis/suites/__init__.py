"""The named suites: a TOML file of runs here, and a report in `analysis.reports`."""

import pkgutil
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

# Named by string, so that listing the suites loads no plotting library.
_REPORTS = {
    "adapter": "runs:report",
    "classes": "classes:report",
    "classes-tuning": "tuning:report",
    "connectome-agent": "connectome_agent:report",
    "mb-pixels": "runs:report",
    "mb-plus": "mb_plus:report",
    "mb-plus-mobilenet": "mb_plus:mobilenet_report",
    "mb-plus-vit": "mb_plus:vit_report",
    "mushroom-paper": "mushroom_paper:report",
    "mushroom-tuning": "tuning:report",
    "online": "runs:report",
    "permuted": "runs:report",
    "permuted-tuning": "tuning:report",
    "plasticity-claims": "plasticity_claims:report",
    "plasticity-paper": "plasticity_paper:report",
    "scenes": "scenes:report",
    "scenes-ablations": "scenes:ablations_report",
    "scenes-sizes": "scenes:sizes_report",
    "scenes-tuning": "tuning:report",
    "standard": "standard:report",
    "standard-extras": "standard:report",
    "standard-reference": "runs:report",
    "standard-tuning": "tuning:report",
}
# From whatever tables a run gave, and so also for a part of the suite.
_SUMMARIES = dict.fromkeys(("standard", "standard-extras"), "standard:overall")


def named_suites() -> dict[str, Path]:
    return {name: Path(__file__).with_name(f"{name}.toml") for name in _REPORTS}


def standard_streams() -> list[str]:
    """The environments behind the overall score."""
    return tomllib.loads(named_suites()["standard"].read_text("utf-8"))["run"][0]["env"]


def overall_table(name: str, tables: list[Any]) -> Any:
    """The overall scores of the agents in these tables, or None for a suite that has no such score."""
    if name not in _SUMMARIES:
        return None
    return pkgutil.resolve_name(f"kenyon.analysis.reports.{_SUMMARIES[name]}")(tables)


def report_of(name: str) -> Callable[[list[Any], Path], None]:
    """The function that finds a suite's entries in a list, and writes its report into a folder."""
    return partial(_write_report, name)


def tables_and_figures(name: str, entries: list[Any], in_part: bool = False) -> list[tuple[str, Any]]:
    """Each part of a suite's report with its name, from a list that includes its entries."""
    from kenyon.analysis.reports.lookup import SuiteEntries

    suite = SuiteEntries(name, entries, in_part)
    report = pkgutil.resolve_name(f"kenyon.analysis.reports.{_REPORTS[name]}")
    return [*report(suite), *suite.overrides()]


def _write_report(name: str, entries: list[Any], out: Path) -> None:
    from matplotlib.figure import Figure

    from kenyon.leaderboard.reports.figures import save_figure
    from kenyon.leaderboard.reports.tables import save_table

    parts = tables_and_figures(name, entries)
    for stale in out.glob("overrides.*"):
        stale.unlink()
    for stem, part in parts:
        (save_figure if isinstance(part, Figure) else save_table)(part, out / stem)
