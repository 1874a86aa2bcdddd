"""The report of the `mushroom-paper` suite: Figure 2 of Robinson et al. (2022), and what it leaves out."""

from pathlib import Path
from statistics import fmean

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kenyon.analysis.suites.shelf import Shelf, against
from kenyon.leaderboard.references import PAPER_FIGURES
from kenyon.leaderboard.reports.figures import COLOURS, PAPER_COLOUR, new_figure, save_figure
from kenyon.leaderboard.reports.tables import MISSING, format_metric, save_table
from kenyon.leaderboard.schema import ClassRun, Entry
from kenyon.leaderboard.statistics import summarise

CONDITIONS = ("Offline, 50 epochs", "Offline, 1 epoch", "Incremental", "With replay")
# The figures that the paper's text gives.
PAPER = tuple(
    PAPER_FIGURES[method]
    for method in ("offline for 50 epochs", "offline for one epoch", "without replay", "with replay")
)
PAPER_WITHOUT_SPARSITY = (np.nan, np.nan, np.nan, 0.10)
_RESAMPLES = 10_000


def report(entries: list[Entry], out: Path) -> None:
    shelf = Shelf(entries)
    sparse, dense = _conditions(shelf), _conditions(shelf, sparsity=1)
    incremental, replay = sparse[2:]
    table = {
        "Condition": CONDITIONS,
        "Paper": map(_stated, PAPER),
        "Ours": map(_with_bootstrap, sparse),
        "Paper, no sparsity": map(_stated, PAPER_WITHOUT_SPARSITY),
        "Ours, no sparsity": map(_with_bootstrap, dense),
    }
    save_table(pd.DataFrame(table), out / "figure-2")
    save_figure(_figure_2(sparse, dense), out / "figure-2")

    controls = {
        "mb": incremental,
        "mb, restricted loss": shelf.find("mb", restrict_loss=True),
        "finetune, restricted loss": shelf.find("finetune", restrict_loss=True),
        "mb-replay": replay,
        "mb-replay, restricted loss": shelf.find("mb-replay", restrict_loss=True),
    }
    lesions = {
        "Tied feedback (mb-replay)": replay,
        "Frozen during each replay phase": shelf.find("mb-replay", feedback_correlation=1),
        "Frozen for life": shelf.find("mb-replay", feedback_correlation=0),
        "No replay (mb)": incremental,
    }
    local = {
        "mb-hebbian": shelf.find("mb-hebbian"),
        "mb-hebbian, no replay": shelf.find("mb-hebbian", replay_steps=0),
        "mb-hebbian, 10 × the depression": shelf.find("mb-hebbian", depression=0.001),
        "mb-hebbian, 10 × the depression, no replay": shelf.find(
            "mb-hebbian", depression=0.001, replay_steps=0
        ),
        "flymodel": shelf.find("flymodel"),
    }
    for name, rows in {"controls": controls, "lesions": lesions, "local-rules": local}.items():
        save_table(against(replay, "Against mb-replay", rows), out / name)
    save_table(_recency(controls), out / "recency")


def _conditions(shelf: Shelf, **settings: float) -> list[Entry]:
    offline = [shelf.find("mb", {"experiences": 1}, epochs=epochs, **settings) for epochs in (50, 1)]
    return [*offline, shelf.find("mb", None, **settings), shelf.find("mb-replay", None, **settings)]


def bootstrap(values: list[float]) -> np.ndarray:
    """The paper's kind of 95 % interval for a mean."""
    means = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values))).mean(axis=1)
    return np.quantile(means, [0.025, 0.975])


def _stated(value: float) -> str:
    return MISSING if np.isnan(value) else f"{value:.2f}"


def _with_bootstrap(entry: Entry) -> str:
    return "{:.3f} ({:.3f}–{:.3f})".format(entry.score.mean, *bootstrap(entry.score.values))


def _matrices(entry: Entry) -> list[list[list[float]]]:
    return [run.accuracy_matrix for run in entry.runs if isinstance(run, ClassRun)]


def _recency(rows: dict[str, Entry]) -> pd.DataFrame:
    """Accuracy at the end, by how long ago a class was learned."""
    ages = {
        "First five experiences": slice(5),
        "Those between": slice(5, -1),
        "Last experience": slice(-1, None),
    }
    return pd.DataFrame(
        {"Model": name}
        | {
            age: format_metric(summarise(fmean(matrix[-1][part]) for matrix in _matrices(entry)), 2)
            for age, part in ages.items()
            if _matrices(entry)[0][-1][part]
        }
        for name, entry in rows.items()
    )


def _figure_2(sparse: list[Entry], dense: list[Entry]) -> Figure:
    figure, ((b, d), c) = new_figure(2, 2, size=(10.0, 6.6), sharey="row")
    positions = np.arange(len(CONDITIONS))
    b.bar(positions - 0.2, PAPER, 0.4, color=PAPER_COLOUR, label="Paper")
    _bars(b, positions + 0.2, sparse, COLOURS[0], "Ours")
    _bars(d, positions - 0.2, sparse, COLOURS[0], "1 % of cells active")
    _bars(d, positions + 0.2, dense, COLOURS[4], "All cells active")
    stated = np.concatenate([positions - 0.2, positions + 0.2]), PAPER + PAPER_WITHOUT_SPARSITY
    d.plot(*stated, "D", color=PAPER_COLOUR, mec="black", label="Paper, where stated")
    for axes, title in ((b, "B. Final accuracy"), (d, "D. With and without sparsity")):
        axes.set_xticks(positions, [name.replace(", ", ",\n") for name in CONDITIONS])
        axes.set_title(title, loc="left")
        axes.legend(frameon=False)
    b.set_ylabel("Final accuracy")
    for axes, entry, title in zip(c, sparse[2:], CONDITIONS[2:], strict=True):
        shades = _stacks(axes, entry)
        axes.set_title(f"C. {title}", loc="left")
    c[0].set_ylabel("Accuracy on the classes seen")
    figure.colorbar(shades, ax=c, label="Experience tested", pad=0.01)
    return figure


def _bars(axes: Axes, positions: np.ndarray, entries: list[Entry], colour: str, label: str) -> None:
    axes.bar(positions, [entry.score.mean for entry in entries], 0.4, color=colour, label=label)
    axes.vlines(positions, *np.transpose([bootstrap(entry.score.values) for entry in entries]), color="black")


def _stacks(axes: Axes, entry: Entry) -> mpl.cm.ScalarMappable:
    """A bar for each stage, cut into what each experience adds to the mean accuracy."""
    stages = [np.mean(rows, axis=0) for rows in zip(*_matrices(entry), strict=True)]
    shades = mpl.cm.ScalarMappable(mpl.colors.Normalize(1, len(stages)), "viridis")
    for stage, accuracies in enumerate(stages, 1):
        shares, colours = accuracies / stage, shades.to_rgba(np.arange(1, stage + 1))
        axes.bar(stage, shares, bottom=shares.cumsum() - shares, color=colours, edgecolor="white", lw=0.3)
    axes.set_xlabel("Experiences learned")
    return shades
