import pytest

from kenyon.leaderboard.schema import Agent, ClassRun, Entry, Env, Level, Provenance, SceneRun
from kenyon.leaderboard.statistics import summarise


def _entry(
    name,
    env,
    runs,
    metrics,
    *,
    params=None,
    env_params=None,
    data=None,
    code="c0de",
    unranked=None,
    command="kenyon run",
):
    return Entry(
        env=Env(id=env, params=env_params or {}, data=data),
        agent=Agent(name=name, params=params or {}, code=code),
        seeds=[run.seed for run in runs],
        metrics={key: summarise(values) for key, values in metrics.items()},
        runs=runs,
        provenance=Provenance(versions={}, hardware="a test", date="2026-01-01", command=command),
        unranked=unranked,
    )


@pytest.fixture(scope="session")
def class_entry():
    """Makes an entry of two experiences whose final accuracy on each seed is given."""

    def make(name="ncm", scores=(0.5,) * 5, *, env="kenyon/SplitDigits-v0", memory=1000, passes=1, **rest):
        first_seed = rest.pop("first_seed", 0)
        runs = [
            ClassRun(
                seed=seed,
                memory={"weights": memory},
                accuracy_matrix=[[1.0], [score, score]],
                class_order=["a", "b", "c", "d"],
                test_sizes=[10, 10],
            )
            for seed, score in enumerate(scores, first_seed)
        ]
        metrics = {"final_accuracy": scores, "forgetting": [1 - score for score in scores]}
        constants = {"memory_bytes": memory, "passes": passes, "seconds": 2}
        return _entry(name, env, runs, metrics | {k: [v] * len(runs) for k, v in constants.items()}, **rest)

    return make


@pytest.fixture(scope="session")
def scene_entry():
    def make(name="plastic", scores=(4,) * 5, *, env="kenyon/SceneDetection-v0", ended_by="budget", **rest):
        runs = [
            SceneRun(
                seed=seed,
                memory={"0": 15000},
                levels=[Level(interval=r, frames_trained=1000 * r) for r in range(1, score + 1)],
                accuracy_by_interval=[(1, 1.0), (score + 1, 0.9)],
                ended_by=ended_by,
            )
            for seed, score in enumerate(scores)
        ]
        return _entry(name, env, runs, {"r_max": scores, "memory_bytes": [15000] * len(runs)}, **rest)

    return make
