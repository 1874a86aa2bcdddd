"""The board and the site, beside the pandas, Matplotlib and SciPy code one would write."""

import io
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from timing import Comparison, best_seconds

from kenyon.leaderboard.schema import (
    Agent,
    ClassRun,
    Entry,
    Env,
    MetricInfo,
    ProtocolInfo,
    Provenance,
    pack_bits,
)
from kenyon.leaderboard.store import save_entry

KENYON = [sys.executable, "-c", "from kenyon.cli import main; main()"]
EXPERIENCES, SEEDS, DRAWN = 25, 5, 10
PROTOCOL = ProtocolInfo(
    name="classes",
    version=1,
    metrics=[
        MetricInfo(name=name, heading=name) for name in ("final_accuracy", "average_accuracy", "forgetting")
    ],
    ranked_by="final_accuracy",
)

# It validates nothing and tests each entry against the best alone, so it does less than the board.
PLAIN_BOARD = """
import json, pathlib, sys
import pandas as pd
from scipy import stats
frame = pd.json_normalize([json.loads(p.read_text()) for p in pathlib.Path(sys.argv[1]).glob("*.json")])
frame = frame.sort_values("metrics.final_accuracy.mean", ascending=False)
values = list(frame["metrics.final_accuracy.values"])
frame["tied"] = stats.ttest_rel(values, values[:1], axis=1).pvalue > 0.05
print(frame.filter(regex="name|tied|mean").to_string())
"""


def made_up_entry(number: int) -> Entry:
    """The size of an entry on CIFAR-100, with random figures."""
    random = np.random.default_rng(number)
    ceiling, memory = random.uniform(0.1, 1), int(10 ** random.uniform(4, 9))
    runs = []
    for seed in range(SEEDS):
        right = random.random((EXPERIENCES, 400)) < ceiling
        earlier = [random.uniform(0, ceiling, count).round(4) for count in range(1, EXPERIENCES)]
        runs.append(
            ClassRun.of(
                [*earlier, right.mean(1)],
                test_sizes=[400] * EXPERIENCES,
                seed=seed,
                memory={"weights": memory},
                class_order=[f"class {label}" for label in range(100)],
                tested=right.size,
                correct=pack_bits(right.ravel()),
            )
        )
    figures, settings = [run.figures() for run in runs], {"setting": number % 10}
    return Entry.of(
        env=Env(id="kenyon/SplitCIFAR100-v0", params={"experiences": EXPERIENCES}, data="made up"),
        agent=Agent(name=f"agent-{number // 10}", params=settings, changed=settings),
        protocol=PROTOCOL,
        runs=runs,
        values={name: [of_run[name] for of_run in figures] for name in figures[0]},
        provenance=Provenance(versions={}, hardware="none", date="none", command="kenyon run"),
    )


def matplotlib_charts(entries: list[Entry]) -> None:
    for entry in entries:
        matrices = np.zeros((SEEDS, EXPERIENCES, EXPERIENCES))
        for matrix, run in zip(matrices, entry.runs, strict=True):
            matrix[np.tril_indices(EXPERIENCES)] = np.concatenate(run.accuracy_matrix)
        mean, figure = matrices.mean(axis=0), Figure()
        learning, retention, heat = figure.subplots(1, 3)
        learning.plot(mean.sum(axis=1) / np.arange(1, EXPERIENCES + 1))
        retention.plot(mean[-1])
        heat.imshow(mean)
        figure.savefig(io.BytesIO(), format="svg")


def command_seconds(*words: str, repeat: int = 3) -> float:
    return best_seconds(partial(subprocess.run, words, check=True, capture_output=True), repeat)


def measure() -> Iterator[Comparison]:
    entries = [made_up_entry(number) for number in range(1000)]
    chart_seconds = best_seconds(lambda: matplotlib_charts(entries[:DRAWN]), repeat=2) / DRAWN
    for count in (100, 1000):
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as site:
            for entry in entries[:count]:
                save_entry(entry, Path(folder))
            yield Comparison(
                f"kenyon board, {count:,} entries",
                "a pandas and SciPy script",
                command_seconds(*KENYON, "board", folder),
                command_seconds(sys.executable, "-c", PLAIN_BOARD, folder),
            )
            yield Comparison(
                f"kenyon board --html, {count:,} entries",
                f"the entries' charts alone in Matplotlib, scaled from {DRAWN} entries",
                command_seconds(*KENYON, "board", folder, "--html", site, repeat=1),
                chart_seconds * count,
            )
