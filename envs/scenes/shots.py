"""Scenes of real frames: which shot each scene shows, and which of its frames."""

from dataclasses import dataclass

import numpy as np

from kenyon.data.errors import UserError

LURE_SHARE = 0.25  # of novel scenes are offered the class of a recent scene
SHOTS_TO_A_LAG = 4  # with fewer, most of an episode would be its first R scenes, which are all novel


@dataclass(frozen=True, eq=False)
class Shots:
    frames: np.ndarray  # (shots, time, size), float32
    classes: np.ndarray  # (shots,)

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def longest_interval(self) -> int:
        return len(self) // SHOTS_TO_A_LAG

    def require_enough(self, interval: int, scenes: int) -> None:
        if (needed := max(SHOTS_TO_A_LAG * interval, scenes)) > len(self):
            raise UserError(
                f"Too few shots: at interval={interval} an episode needs {needed:,}, and one split of the "
                f"data has {len(self):,}. "
                "Add footage, or lower interval."
            )

    def shown(self, seeds: np.ndarray, source: np.ndarray, earlier: np.ndarray, length: int) -> np.ndarray:
        """The frames (episodes, scenes, length, size) of episodes that each have a row of `seeds`.

        `source` is the scene whose shot each one shows, and `earlier` the one that a lure would resemble.
        Both are (episodes, scenes), and number the scenes of all episodes in turn.
        """
        scenes, episodes = source.shape[1], []
        for index, seed in enumerate(seeds):
            rng, first = np.random.default_rng(seed), source[index] - index * scenes
            is_repeat = first != np.arange(scenes)
            shots = self._chosen(rng, is_repeat, earlier[index] - index * scenes)[first]
            # Two runs of frames side by side, in either order, so that one scene alone tells nothing.
            start = rng.integers(self.frames.shape[1] - 2 * length + 1, size=scenes)[first]
            start += length * (rng.integers(2, size=scenes)[first] ^ is_repeat)
            episodes.append(self.frames[shots[:, None], start[:, None] + np.arange(length)])
        return np.stack(episodes)

    def _chosen(self, rng: np.random.Generator, is_repeat: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        """A different shot for each scene. A lure and its earlier scene get two of one class."""
        scenes = len(is_repeat)
        pool = rng.choice(len(self), min(len(self), 4 * scenes), replace=False)
        pool = pool[np.argsort(self.classes[pool], kind="stable")]
        pairs = pool[: len(pool) // 2 * 2].reshape(-1, 2)
        pairs = rng.permutation(pairs[np.equal(*self.classes[pairs.T])])

        lures = np.flatnonzero(~is_repeat & (earlier >= 0) & (rng.random(scenes) < LURE_SHARE))
        lures = lures[~is_repeat[earlier[lures]] & ~np.isin(earlier[lures], lures)]
        lures = rng.permutation(lures[np.unique(earlier[lures], return_index=True)[1]])[: len(pairs)]
        paired, places = pairs[: len(lures)].ravel(), np.column_stack([earlier[lures], lures]).ravel()

        chosen = np.full(scenes, -1)
        chosen[places] = paired
        chosen[chosen < 0] = rng.permutation(np.setdiff1d(pool, paired))[: scenes - len(paired)]
        return chosen
