"""Time every feature beside a peer: `python benchmarks/run.py [TOPIC]...`, on a quiet machine.

Each topic runs in its own process and writes its table into docs/results/speed.
"""

import importlib
import subprocess
import sys
from pathlib import Path

import pandas as pd

from kenyon.leaderboard.reports.tables import to_markdown

TOPICS = (
    "environments",
    "evaluator",
    "plastic",
    "memories",
    "mushroom",
    "baselines",
    "online",
    "closed_form",
    "classifier",
    "embedding",
    "tables",
    "connectome",
    "leaderboard",
)
RESULTS = Path(__file__).parent.parent / "docs" / "results" / "speed"


def readable(seconds: float) -> str:
    unit, scale = next((pair for pair in (("s", 1), ("ms", 1e-3)) if seconds >= pair[1]), ("µs", 1e-6))
    return f"{seconds / scale:.3g} {unit}"


def measure(topic: str) -> None:
    table = pd.DataFrame(
        {
            "Job": row.job,
            "kenyon": readable(row.seconds),
            "Peer": row.peer,
            "Peer's time": readable(row.peer_seconds),
            "Times as fast": f"{row.peer_seconds / row.seconds:.2f}",
        }
        for row in importlib.import_module(topic).measure()
    )
    if table.empty:  # its peer is not at hand, so the last table stays
        return
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{topic}.md").write_text(to_markdown(table), encoding="utf-8")
    print(f"## {topic}\n\n{to_markdown(table)}")


if __name__ == "__main__":
    topics = sys.argv[1:] or TOPICS
    if unknown := set(topics) - set(TOPICS):
        sys.exit(f"Unknown topic {unknown.pop()!r}. Choose from: {', '.join(TOPICS)}.")
    if len(topics) == 1:
        measure(topics[0])
    else:
        sys.exit(max(subprocess.run([sys.executable, __file__, topic]).returncode for topic in topics))
