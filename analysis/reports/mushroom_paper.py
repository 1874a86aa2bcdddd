"""The report of the `mushroom-paper` suite: Figure 2 of Robinson et al. (2022), and what it leaves out."""

from functools import partial

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kenyon.analysis.reports.differences import against
from kenyon.analysis.reports.lookup import CIFAR100, Report, SuiteEntries, paper_figure
from kenyon.leaderboard.reports.curves import mean_matrix
from kenyon.leaderboard.reports.figures import COLOURS, PAPER_COLOUR, new_figure
from kenyon.leaderboard.schema import ClassRun, Entry
from kenyon.leaderboard.statistics import estimate
from kenyon.leaderboard.text import MISSING, format_metric, format_score

CONDITIONS = ("Offline, 50 epochs", "Offline, 1 epoch", "Incremental", "With replay")
# The figures that the paper's text gives.
PAPER = tuple(
    paper_figure(CIFAR100, method)
    for method in ("offline for 50 epochs", "offline for one epoch", "without replay", "with replay")
)
PAPER_WITHOUT_SPARSITY = (np.nan, np.nan, np.nan, 0.10)
AGES = {
    "First five experiences": slice(5),
    "Those between": slice(5, -1),
    "Last experience": slice(-1, None),
}


def report(suite: SuiteEntries) -> Report:
    find = partial(suite.find, CIFAR100)
    sparse, dense = _conditions(suite, sparsity=0.01), _conditions(suite, sparsity=1)
    incremental, replay = sparse[2:]
    table = {
        "Condition": CONDITIONS,
        "Paper": map(_stated, PAPER),
        "Ours": map(format_score, sparse),
        "Paper, no sparsity": map(_stated, PAPER_WITHOUT_SPARSITY),
        "Ours, no sparsity": map(format_score, dense),
    }
    yield "figure-2", pd.DataFrame(table)
    yield "figure-2", _figure_2(sparse, dense)

    controls = {
        "mb": incremental,
        "mb, restricted loss": find("mb", restrict_loss=True),
        "finetune, restricted loss": find("finetune", restrict_loss=True),
        "mb-replay": replay,
        "mb-replay, restricted loss": find("mb-replay", restrict_loss=True),
    }
    lesions = {
        "Tied feedback (mb-replay)": replay,
        "Frozen during each replay phase": find("mb-replay", feedback_correlation=1),
        "Frozen for life": find("mb-replay", feedback_correlation=0),
        "No replay (mb)": incremental,
    }
    hebbian = partial(find, "mb-hebbian")
    local = {
        "mb-hebbian": hebbian(depression=0.0001, replay_steps=16),
        "mb-hebbian, no replay": hebbian(depression=0.0001, replay_steps=0),
        "mb-hebbian, 10 × the depression": hebbian(depression=0.001, replay_steps=16),
        "mb-hebbian, 10 × the depression, no replay": hebbian(depression=0.001, replay_steps=0),
        "flymodel": find("flymodel"),
    }
    for name, rows in {"controls": controls, "lesions": lesions, "local-rules": local}.items():
        yield name, against(replay, "Against mb-replay", rows)
    recency = [
        {"Model": name} | {age: _final_accuracy_on(entry, experiences) for age, experiences in AGES.items()}
        for name, entry in controls.items()
    ]
    yield "recency", pd.DataFrame(recency)


def _conditions(suite: SuiteEntries, sparsity: float) -> list[Entry]:
    find = partial(suite.find, CIFAR100, sparsity=sparsity)
    return [*(find("mb", experiences=1, epochs=epochs) for epochs in (50, 1)), find("mb"), find("mb-replay")]


def _stated(value: float) -> str:
    return MISSING if np.isnan(value) else f"{value:.2f}"


def _final_accuracy_on(entry: Entry, experiences: slice) -> str:
    """Each run is cut down to the test samples of these experiences, so that the interval counts those."""
    parts, accuracies = [], []
    for run in (run for run in entry.runs if isinstance(run, ClassRun)):
        if not sum(sizes := run.test_sizes[experiences]):
            return MISSING
        accuracies.append(float(np.average(run.curves.last_row[experiences], weights=sizes)))
        parts.append(ClassRun.of([accuracies[-1:]], [sum(sizes)], seed=run.seed, memory={}, class_order=[]))
    return format_metric(estimate(entry.protocol, parts, {"final_accuracy": accuracies})["final_accuracy"], 2)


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
        shades = _stacked_bars(axes, entry)
        axes.set_title(f"C. {title}", loc="left")
    c[0].set_ylabel("Accuracy on the classes seen")
    figure.colorbar(shades, ax=c, label="Experience tested", pad=0.01)
    return figure


def _bars(axes: Axes, positions: np.ndarray, entries: list[Entry], colour: str, label: str) -> None:
    axes.bar(positions, [entry.score.mean for entry in entries], 0.4, color=colour, label=label)
    axes.vlines(positions, *zip(*(entry.estimate().ci95 for entry in entries), strict=True), color="black")


def _stacked_bars(axes: Axes, entry: Entry) -> mpl.cm.ScalarMappable:
    """A bar for each stage, cut into what each experience adds to the mean accuracy."""
    matrix = mean_matrix(entry)
    stages = [] if matrix is None else list(matrix)
    shades = mpl.cm.ScalarMappable(mpl.colors.Normalize(1, max(len(stages), 1)), "viridis")
    for stage, accuracies in enumerate(stages, 1):
        shares, colours = accuracies[:stage] / stage, shades.to_rgba(np.arange(1, stage + 1))
        axes.bar(stage, shares, bottom=shares.cumsum() - shares, color=colours, edgecolor="white", lw=0.3)
    axes.set_xlabel("Experiences learned")
    return shades
