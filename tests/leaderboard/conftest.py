import numpy as np
import pytest

from kenyon.leaderboard.migration import _known
from kenyon.leaderboard.schema import (
    Agent,
    ClassRun,
    Entry,
    Env,
    Level,
    MetricInfo,
    ProtocolInfo,
    Provenance,
    Run,
    SceneRun,
    pack_bits,
)

RECALL = ProtocolInfo(
    name="recall",
    version=1,
    metrics=[
        MetricInfo(name="loss", heading="Recall loss", format="decimal", lower_is_better=True),
        MetricInfo(name="pairs", heading="Pairs", format="count"),
    ],
    ranked_by="loss",
)


def _entry(
    name,
    env,
    protocol,
    runs,
    values,
    *,
    params=None,
    env_params=None,
    data=None,
    agent=None,
    about=None,
    provenance=None,
    protocol_version=1,
    **fields,
):
    """Every setting that is given counts as changed, unless `agent` or `about` says otherwise."""
    params, env_params = params or {}, env_params or {}
    made = {"versions": {}, "hardware": "a test", "date": "2026-01-01", "command": "kenyon run"}
    figures = [run.figures() for run in runs]
    return Entry.of(
        env=Env(**{"id": env, "params": env_params, "changed": env_params, "data": data} | (about or {})),
        agent=Agent(**{"name": name, "params": params, "changed": params, "version": 1} | (agent or {})),
        protocol=ProtocolInfo(**dict(protocol) | {"version": protocol_version}),
        runs=runs,
        values={key: [of_run[key] for of_run in figures] for key in figures[0]} | values,
        provenance=Provenance(**made | (provenance or {})),
        **fields,
    )


@pytest.fixture(scope="session")
def class_entry():
    """Makes an entry of two experiences. For each seed, give its accuracy, or which samples were right."""

    def make(name="ncm", scores=(0.5,) * 5, *, env="kenyon/SplitDigits-v0", memory=1000, passes=1, **rest):
        seeds, size = rest.pop("seeds", range(len(scores))), rest.pop("size", 10_000)
        seconds, weights, runs = rest.pop("seconds", 2), rest.pop("weights", None), []
        for seed, score in zip(seeds, scores, strict=True):
            last_row, fields = [score, score], {}
            if np.ndim(score):
                size, last_row = len(score), [half.mean() for half in np.split(score, 2)]
                fields = {"correct": pack_bits(score), "tested": size}
            runs.append(
                ClassRun.of(
                    [[1.0], last_row],
                    test_sizes=[size // 2] * 2,
                    seed=seed,
                    memory={"weights": memory},
                    class_order=["a", "b", "c", "d"],
                    cpu_seconds=seconds,
                    weights=weights and f"{weights}{seed}.safetensors",
                    **fields,
                )
            )
        values = {"passes": [passes] * len(runs), "seconds": [seconds] * len(runs)}
        return _entry(name, env, _known()["protocols"]["classes"], runs, values, **rest)

    return make


@pytest.fixture(scope="session")
def scene_entry():
    def make(name="plastic", scores=(4,) * 5, *, env="kenyon/SceneDetection-v0", ended_by="budget", **rest):
        hand_built = rest.pop("hand_built", None)
        runs = [
            SceneRun(
                seed=seed,
                memory={"0": 15000},
                levels=[Level(interval=r, frames_trained=1000 * r) for r in range(1, score + 1)],
                accuracy_by_interval=[(max(score, 1), 1.0), (score + 2, 0.9)],
                ended_by=ended_by,
                hand_built=hand_built,
            )
            for seed, score in enumerate(scores)
        ]
        return _entry(name, env, _known()["protocols"]["scenes"], runs, {}, **rest)

    return make


@pytest.fixture(scope="session")
def recall_entry():
    """Makes an entry of a protocol that nothing here implements, and in which a lower score is better."""

    def make(name="hopfield", losses=(0.25,) * 5, *, memory=500, **rest):
        runs = [
            Run(seed=seed, memory={"w": memory}, details={"by_lag": [1, 2]}) for seed in range(len(losses))
        ]
        return _entry(
            name, "lab/Recall-v0", RECALL, runs, {"loss": losses, "pairs": [2000] * len(runs)}, **rest
        )

    return make
