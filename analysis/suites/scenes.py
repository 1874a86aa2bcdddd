"""The report of the `scenes` suite: a table for each environment, and accuracy against interval."""

from pathlib import Path

import pandas as pd

from kenyon.analysis.scene_results import plot_accuracy_by_interval, result_cells, scene_runs
from kenyon.analysis.suites.selection import entries_of
from kenyon.leaderboard.reports.figures import new_figure, save_figure
from kenyon.leaderboard.reports.tables import save_table
from kenyon.leaderboard.schema import Entry


def report(entries: list[Entry], out: Path) -> None:
    entries = sorted(entries_of("scenes", entries), key=lambda entry: -entry.score.mean)
    for env in {entry.env.id for entry in entries}:
        rows = [{"Agent": entry.agent.name} | result_cells(entry) for entry in entries if entry.env.id == env]
        save_table(pd.DataFrame(rows), out / env.removeprefix("kenyon/"))

    figure, panel = new_figure(size=(8, 4))
    standard = [entry for entry in entries if entry.env.id == "kenyon/SceneDetection-v0"]
    plot_accuracy_by_interval(panel, {entry.agent.name: scene_runs(entry)[0] for entry in standard})
    panel.set_xscale("log", base=2)
    panel.xaxis.set_major_formatter("{x:g}")
    save_figure(figure, out / "accuracy")
