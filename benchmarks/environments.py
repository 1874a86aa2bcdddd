"""Starting and stepping the environments, beside CartPole and Gymnasium's SyncVectorEnv."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from generated import write_features
from timing import Comparison, best_seconds

STEPS = 50_000
VECTOR_STEPS = 4000  # a whole episode at the longest interval here
STREAMS = 64


def measure() -> Iterator[Comparison]:
    yield Comparison(
        "import, make and reset a scene environment",
        "the same with CartPole",
        _start("kenyon:kenyon/SceneDetection-v0"),
        _start("CartPole-v1"),
    )
    with tempfile.TemporaryDirectory() as folder:
        # Small enough for SyncVectorEnv to hold 64 copies.
        features = write_features(Path(folder), samples=2000, classes=100)
        cases: dict[str, tuple[str, dict[str, Any]]] = {
            "scenes": ("SceneDetection-v0", {"interval": 5}),
            "scenes, 10× the interval": ("SceneDetection-v0", {"interval": 50}),
            "noisy scenes": ("SceneDetectionNoisy-v0", {"interval": 5}),
            "single frames": ("Familiarity-v0", {"interval": 5}),
            "digits": ("SplitDigits-v0", {}),
            "512 features": ("SplitCIFAR100-v0", {"data": features}),
        }
        cartpole = partial(_step, gym.make("CartPole-v1"))
        for name, (short_id, settings) in cases.items():
            env_id = f"kenyon:kenyon/{short_id}"
            ours = partial(_step, gym.make(env_id, **settings))
            yield Comparison(
                f"{STEPS:,} steps: {name}", "CartPole", best_seconds(ours), best_seconds(cartpole)
            )
            native, sync = (
                best_seconds(partial(_step_all, gym.make_vec(env_id, STREAMS, mode, **settings)))
                for mode in ("vector_entry_point", "sync")
            )
            yield Comparison(f"{VECTOR_STEPS:,} steps of {STREAMS}: {name}", "SyncVectorEnv", native, sync)


def _start(env_id: str) -> float:
    script = f"import gymnasium as gym; gym.make({env_id!r}).reset()"
    return best_seconds(lambda: subprocess.run([sys.executable, "-c", script], check=True), repeat=5)


def _step(env: gym.Env) -> None:
    """Resets are counted, since that is where an episode is made."""
    env.reset(seed=0)
    for step in range(STEPS):
        _, _, terminated, truncated, _ = env.step(step % 2)
        if terminated or truncated:
            env.reset()


def _step_all(envs: gym.vector.VectorEnv) -> None:
    actions = np.zeros(STREAMS, np.int64)
    envs.reset(seed=0)
    for _ in range(VECTOR_STEPS):
        envs.step(actions)
