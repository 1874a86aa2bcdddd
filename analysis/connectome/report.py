"""The connectome analysis as JSON, tables, figures and a paragraph."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kenyon.analysis.connectome.compartments import ALPHA1
from kenyon.analysis.connectome.statistics import DRAWS, LEVEL
from kenyon.analysis.connectome.symmetry import (
    KC_SETS,
    direct_synapses,
    every_compartment,
    paper_loops,
    symmetry_of,
)
from kenyon.data.connectome.tables import Connectome
from kenyon.data.files import write_atomically
from kenyon.leaderboard.reports.tables import MISSING, save_table

WEIGHTS = "synapse counts over all regions, with no threshold"


class ConnectomeReport:
    def __init__(self, connectome: Connectome) -> None:
        self.connectome = connectome
        self.loops = paper_loops(connectome)
        self.results = {name: symmetry_of(loop) for name, loop in self.loops.items()}
        self.compartments = every_compartment(connectome)
        self.direct = direct_synapses(connectome)

    def as_json(self) -> str:
        """A correlation that is undefined, because one side is constant, is null."""
        report: dict[str, Any] = {name: asdict(result) for name, result in self.results.items()}
        report["compartments"] = [asdict(part) for part in self.compartments]
        report["mbon07_to_pam11"] = self.direct
        report["shuffles"] = DRAWS
        report["data"] = {
            "source": self.connectome.source,
            "fingerprint": self.connectome.fingerprint,
            "weights": WEIGHTS,
        }
        return json.dumps(json.loads(json.dumps(report), parse_constant=lambda _: None), indent=2)

    def means_table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "KCs": KC_SETS[name],
                "n": f"{result.n:,}",
                "r of the means": _figure(result.r, 4),
                "Null": _null(result.null_mean, result.null_sd),
                "p": _figure(result.p),
                "Null within subtype": _null(result.subtype_null_mean, result.subtype_null_sd),
                "p within": _figure(result.subtype_p),
            }
            for name, result in self.results.items()
        )

    def pairs_table(self) -> pd.DataFrame:
        outputs = len(self.loops["all"].to_outputs)
        return pd.DataFrame(
            {"KCs": KC_SETS[name], "MBON07": mbon}
            | {f"PAM11 {pam}": _figure(r) for pam, r in enumerate(row, 1)}
            for name, result in self.results.items()
            for mbon, row in enumerate(np.reshape(result.pairs, (outputs, -1)), 1)
        )

    def compartments_table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "Compartment": part.name,
                "KCs": part.symmetry.n,
                "MBONs": part.outputs,
                "DANs": part.dopamine,
                "r": _figure(part.symmetry.r),
                "Holm p": _figure(part.p_holm),
                "r within subtype": _figure(part.symmetry.r_within_subtype),
                "Holm p within": _figure(part.subtype_p_holm),
                "Mismatched": _figure(part.r_mismatched),
            }
            for part in self.compartments
        )

    def verdict(self) -> str:
        """Where α1 stands among the compartments."""
        parts = self.compartments
        alpha1 = next(part.symmetry for part in parts if part.name == ALPHA1.name)
        rank = 1 + sum(part.symmetry.r > alpha1.r for part in parts)
        within = 1 + sum(part.symmetry.r_within_subtype > alpha1.r_within_subtype for part in parts)
        beat, beat_within = np.sum([(part.p_holm < LEVEL, part.subtype_p_holm < LEVEL) for part in parts], 0)
        return (
            f"Of {len(parts)} compartments, {beat} beat the paper's null and {beat_within} the "
            f"within-subtype null (Holm p < {LEVEL}).\n"
            f"α1 ranks {rank} by r, and {within} by r within subtypes."
        )

    def as_text(self) -> str:
        tables = {
            "KC→MBON07 against PAM11→KC (a null is the mean ± sd of its shuffles)": self.means_table(),
            "Each pair of cells": self.pairs_table(),
            "Every compartment": self.compartments_table(),
        }
        direct = f"Synapses from each MBON07 to each PAM11: {self.direct or 'none in these tables'}."
        origin = f"Data: {self.connectome.source}, fingerprint {self.connectome.fingerprint}; {WEIGHTS}."
        blocks = [f"{title}\n{table.to_string(index=False)}" for title, table in tables.items()]
        return "\n\n".join([*blocks, self.verdict(), f"{direct}\n{origin}"])

    def save(self, folder: Path) -> None:
        from kenyon.analysis.connectome.figures import alpha1_figure, compartments_figure
        from kenyon.leaderboard.reports.figures import save_figure

        write_atomically(folder / "report.txt", f"{self.as_text()}\n".encode())
        save_table(self.means_table(), folder / "alpha1")
        save_table(self.pairs_table(), folder / "pairs")
        save_table(self.compartments_table(), folder / "compartments")
        save_figure(alpha1_figure(self.loops, self.results), folder / "alpha1")
        save_figure(compartments_figure(self.compartments), folder / "compartments")


def _figure(value: float, digits: int = 3) -> str:
    return MISSING if np.isnan(value) else f"{value:z.{digits}f}"


def _null(mean: float, sd: float) -> str:
    return f"{_figure(mean)} ± {_figure(sd)}"
