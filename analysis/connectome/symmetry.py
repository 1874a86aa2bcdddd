"""Do dopamine neurons feed back onto the Kenyon cells that drive their compartment's output?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kenyon.analysis.connectome.compartments import ALPHA_BETA, COMPARTMENTS, Compartment
from kenyon.analysis.connectome.statistics import (
    correlation,
    holm,
    interval,
    less_group_means,
    null_of,
    shuffles,
)
from kenyon.data.connectome.tables import KENYON_CELLS, Connectome
from kenyon.data.errors import UserError

MBON07, PAM11 = "MBON07(a1)_R", "PAM11(a1)_R"
KC_SETS = {"all": "All KCs", "alpha1": "α1 (α/β) KCs"}


@dataclass(frozen=True)
class Loop:
    """Synapse counts with the Kenyon cells along the last axis. Unconnected cells stay in, as zeros."""

    to_outputs: np.ndarray
    from_dopamine: np.ndarray
    subtypes: np.ndarray

    @classmethod
    def of(cls, connectome: Connectome, kenyon_types: str, outputs: pd.Index, dopamine: pd.Index) -> Loop:
        cells = connectome.cells(kenyon_types)
        subtypes, _ = pd.factorize(connectome.neurons["type"][cells])
        return cls(connectome.synapses(cells, outputs).T, connectome.synapses(dopamine, cells), subtypes)

    @property
    def varies(self) -> bool:
        return all(len(np.unique(side)) > 1 for side in self.totals())

    def totals(self) -> tuple[np.ndarray, np.ndarray]:
        # Sums correlate exactly as means do, and leave no rounding behind in a constant subtype.
        return self.to_outputs.sum(axis=0), self.from_dopamine.sum(axis=0)

    def within_subtypes(self) -> tuple[np.ndarray, np.ndarray]:
        forward, back = self.totals()
        return less_group_means(forward, self.subtypes), less_group_means(back, self.subtypes)


@dataclass(frozen=True)
class Symmetry:
    """The correlation `r` between the mean output neuron's inputs and the mean dopamine neuron's outputs."""

    n: int
    r: float
    ci95: tuple[float, float]
    pairs: list[float]  # each output neuron with each dopamine neuron, by body id, the second changing faster
    null_mean: float
    null_sd: float
    p: float
    subtype_null_mean: float
    subtype_null_sd: float
    subtype_p: float
    r_within_subtype: float  # after each subtype's mean is taken from both sides
    r_within_subtype_ci95: tuple[float, float]


@dataclass(frozen=True)
class CompartmentResult:
    name: str
    outputs: int
    dopamine: int
    symmetry: Symmetry
    p_holm: float
    subtype_p_holm: float
    r_mismatched: float  # within subtypes, with the dopamine neurons of the same cells' other compartments


def symmetry_of(loop: Loop) -> Symmetry:
    rng = np.random.default_rng(0)
    forward, back = loop.totals()
    null = null_of(forward, back, shuffles(np.zeros_like(loop.subtypes), rng))
    subtype_null = null_of(forward, back, shuffles(loop.subtypes, rng))
    within = loop.within_subtypes()
    return Symmetry(
        n=len(forward),
        r=float(correlation(forward, back)),
        ci95=interval(forward, back, rng),
        pairs=correlation(loop.to_outputs[:, None], loop.from_dopamine).ravel().tolist(),
        null_mean=null.mean,
        null_sd=null.sd,
        p=null.p,
        subtype_null_mean=subtype_null.mean,
        subtype_null_sd=subtype_null.sd,
        subtype_p=subtype_null.p,
        r_within_subtype=float(correlation(*within)),
        r_within_subtype_ci95=interval(*within, rng),
    )


def paper_loops(connectome: Connectome) -> dict[str, Loop]:
    """KC→MBON07 and PAM11→KC, over all Kenyon cells and over those that run through α1."""
    cells = _alpha1_cells(connectome)
    loops = {
        "all": Loop.of(connectome, KENYON_CELLS, *cells),
        "alpha1": Loop.of(connectome, ALPHA_BETA, *cells),
    }
    if not loops["alpha1"].varies:
        raise UserError(
            "There is nothing to correlate: the tables need connections from KCab cells to MBON07 "
            "and from PAM11 to KCab cells, with counts that differ between cells."
        )
    return loops


def direct_synapses(connectome: Connectome) -> list[list[int]] | None:
    """From each MBON07 to each PAM11, or None when the tables have no such connection."""
    counts = connectome.synapses(*_alpha1_cells(connectome))
    return counts.tolist() if counts.any() else None


def _alpha1_cells(connectome: Connectome) -> tuple[pd.Index, pd.Index]:
    instances = connectome.neurons["instance"]
    return instances.index[instances == MBON07], instances.index[instances == PAM11]


def every_compartment(connectome: Connectome) -> list[CompartmentResult]:
    """The same test in each compartment that the tables cover, corrected for their number."""
    loops = {
        part: Loop.of(connectome, part.kenyon_types, part.outputs(connectome), part.dopamine(connectome))
        for part in COMPARTMENTS
    }
    loops = {part: loop for part, loop in loops.items() if loop.varies}
    results = [symmetry_of(loop) for loop in loops.values()]
    p, subtype_p = holm([result.p for result in results]), holm([result.subtype_p for result in results])
    return [
        CompartmentResult(
            name=part.name,
            outputs=len(loop.to_outputs),
            dopamine=len(loop.from_dopamine),
            symmetry=results[row],
            p_holm=p[row],
            subtype_p_holm=subtype_p[row],
            r_mismatched=_mismatched(part, loops),
        )
        for row, (part, loop) in enumerate(loops.items())
    ]


def _mismatched(part: Compartment, loops: dict[Compartment, Loop]) -> float:
    """A control: were the symmetry only a matter of large and small Kenyon cells, this would be as high."""
    forward, _ = loops[part].within_subtypes()
    others = [other for other in loops if other != part and other.kenyon_types == part.kenyon_types]
    r = [correlation(forward, loops[other].within_subtypes()[1]) for other in others]
    return float(np.mean(r)) if r else np.nan
