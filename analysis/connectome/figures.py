"""The paper's Figure 1C, and the comparison of compartments."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kenyon.analysis.connectome.compartments import ALPHA1
from kenyon.analysis.connectome.statistics import LEVEL
from kenyon.analysis.connectome.symmetry import KC_SETS, CompartmentResult, Loop, Symmetry
from kenyon.leaderboard.reports.figures import COLOURS, GREY, new_figure

BLUE, ORANGE = COLOURS[:2]
_NULL_SDS = 1.96  # a null is drawn as the range that holds 95 % of its shuffles


def alpha1_figure(loops: dict[str, Loop], results: dict[str, Symmetry]) -> Figure:
    figure, axes = new_figure(len(loops), 2, size=(8.4, 5.6), width_ratios=(1, 1.7), sharey="col")
    for (name, loop), (left, right) in zip(loops.items(), axes, strict=True):
        result = results[name]
        points = np.stack([loop.to_outputs.mean(axis=0), loop.from_dopamine.mean(axis=0)])
        places, cells = np.unique(points, axis=1, return_counts=True)
        left.scatter(*places, s=7 * np.sqrt(cells), color=BLUE, alpha=0.5, lw=0)
        left.set(xlabel="KC→MBON07, mean synapses", ylabel="PAM11→KC, mean")
        left.set_title(f"{KC_SETS[name]}: n = {result.n:,}", loc="left")
        _draw_pairs(right, loop, result)
    figure.legend(*axes[0, 1].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    return figure


def _draw_pairs(axes: Axes, loop: Loop, result: Symmetry) -> None:
    outputs, dopamine = len(loop.to_outputs), len(loop.from_dopamine)
    places = [mbon * (dopamine + 1) + pam for mbon in range(outputs) for pam in range(dopamine)]
    last = places[-1] + 2.5
    axes.bar(places, result.pairs, color=BLUE)
    axes.bar(last, result.r, 1.4, color=ORANGE)
    axes.annotate(f"{result.r:.2f}", (last, result.r), (0, 2), textcoords="offset points", ha="center")
    reach = _NULL_SDS * result.null_sd
    axes.axhspan(-reach, reach, color=GREY, alpha=0.4, lw=0, label="All KCs shuffled (95 %)")
    null = result.subtype_null_mean, _NULL_SDS * result.subtype_null_sd
    axes.errorbar(last, *null, fmt="_", ms=14, color="k", label="Shuffled within subtype (95 %)")
    names = [f"{mbon + 1}\n{pam + 1}" for mbon in range(outputs) for pam in range(dopamine)]
    axes.set_xticks([*places, last], [*names, "means"], fontsize=9)
    axes.set(xlabel="MBON07 cell (above) and PAM11 cell (below)", ylabel="Correlation")
    axes.margins(y=0.1)


def compartments_figure(compartments: list[CompartmentResult]) -> Figure:
    figure, (raw, within) = new_figure(1, 2, size=(9.0, 5.0), sharey=True)
    for row, part in enumerate(compartments):
        result, colour = part.symmetry, ORANGE if part.name == ALPHA1.name else BLUE
        reach = _NULL_SDS * result.subtype_null_sd
        null = raw.barh(row, 2 * reach, 0.7, result.subtype_null_mean - reach, color=GREY, alpha=0.4)
        _draw_estimate(raw, row, result.r, result.ci95, colour, part.p_holm)
        estimate = result.r_within_subtype, result.r_within_subtype_ci95
        _draw_estimate(within, row, *estimate, colour, part.subtype_p_holm)
        (control,) = within.plot(part.r_mismatched, row, "x", color=GREY)
    raw.set_yticks(range(len(compartments)), [part.name for part in compartments])
    raw.invert_yaxis()
    raw.set(xlabel="Correlation of KC→MBON with DAN→KC", title="As in the paper")
    within.set(xlabel="The same, less each subtype's mean", title="Within KC subtypes")
    for axes in (raw, within):
        axes.axvline(0, color="k", lw=0.8)
        axes.grid(True, axis="y")
        axes.use_sticky_edges = False
    marks = [raw.plot([], [], "o-", color=BLUE, mfc=face)[0] for face in (BLUE, "w")]
    labels = [
        f"r and 95 % interval, Holm p < {LEVEL}",
        "Not significant",
        "Shuffled within subtype (95 %)",
        "With other compartments' DANs",
    ]
    figure.legend([*marks, null, control], labels, loc="outside lower center", ncols=2, frameon=False)
    return figure


def _draw_estimate(axes: Axes, row: int, r: float, ci95: tuple[float, float], colour: str, p: float) -> None:
    axes.plot(ci95, [row, row], color=colour)
    axes.plot(r, row, "o", color=colour, mfc=colour if p < LEVEL else "w")
