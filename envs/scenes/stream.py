"""The scene stream. The environments and the evaluator's experiences all show this one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from kenyon.data.errors import UserError
from kenyon.envs.answers import checked_batch_size
from kenyon.envs.scenes.shots import Shots

LONGEST_INTERVAL = 100_000
MOST_VALUES_AN_EPISODE = 2**28
PICTURE_BOUND = 10.0  # in standard deviations
SCENES_TO_A_LAG, LEAST_SCENES = 20, 100  # in an episode
VALUES_MADE_AT_ONCE = 2**21  # enough to bury NumPy's cost per call, few enough to stay in cache


class Episodes(NamedTuple):
    x: np.ndarray  # (episodes, time, size), float32
    y: np.ndarray  # (episodes, time): 1 familiar, 0 novel, −1 unscored


@dataclass
class SceneStream:
    """Episodes of scenes at one interval.

    An episode is a pure function of a fixed number of random words. So a generator gives the same episodes
    however they are batched, and many generators' episodes can be built together.
    """

    variant: str  # standard, paper, noisy or video
    interval: int
    frame_size: int
    frames: int
    variation: float
    scenes: int | None
    pictures: np.ndarray | None = field(default=None, repr=False)  # where given, the bases come from here
    shots: Shots | None = field(default=None, repr=False)  # where given, the scenes come from here
    exact_lag: bool = (
        False  # every repeat is from just `interval` scenes ago, also where the lag is usually free
    )

    def __post_init__(self) -> None:
        usual = max(LEAST_SCENES, SCENES_TO_A_LAG * self.interval)
        self.scene_count: int = self.scenes or (min(usual, len(self.shots)) if self.shots else usual)
        self.steps: int = self.scene_count * self.frames
        if self.steps * self.frame_size > MOST_VALUES_AN_EPISODE:
            raise UserError(
                f"An episode would hold {self.steps * self.frame_size:,} values; the limit is "
                f"{MOST_VALUES_AN_EPISODE:,}. Lower interval, scenes, frames or frame_size."
            )
        if self.pictures is not None and self.scene_count > len(self.pictures):
            raise UserError(
                f"An episode of {self.scene_count:,} scenes needs as many different images, but the data has "
                f"{len(self.pictures):,}. Lower interval or scenes."
            )
        if self.shots:
            self.shots.require_enough(self.interval, self.scene_count)
        self._flips: int = int(self.frame_size * self.variation + 1e-9)  # 100 × 0.29 is 28.999… in floats
        self._variants: int = self.frames if self.variant == "noisy" else self.frames - 1
        # Words for a scene: the coin, the lag, the order of its frames, its base and its flips.
        self._ends: np.ndarray = np.cumsum(
            [1, 1, self.frames, -(-self.frame_size // 32), self._variants * self._flips]
        )

    @property
    def has_free_lag(self) -> bool:
        """Whether a repeat comes from any lag up to the interval."""
        return self.variant in ("noisy", "video") and not self.exact_lag

    @property
    def longest_interval(self) -> int:
        """Beyond this an episode would have too few repeats, be too large, or need more data."""
        if self.scenes is not None:
            return min(self.scenes // 2, self.shots.longest_interval if self.shots else LONGEST_INTERVAL)
        if self.shots:
            return self.shots.longest_interval
        most = MOST_VALUES_AN_EPISODE // (self.frames * self.frame_size)
        scenes = most if self.pictures is None else min(most, len(self.pictures))
        return min(LONGEST_INTERVAL, scenes // SCENES_TO_A_LAG)

    @property
    def observation_space(self) -> spaces.Box:
        bound = 1.0 if self.pictures is None and not self.shots else PICTURE_BOUND
        return spaces.Box(-bound, bound, (self.frame_size,), np.float32)

    @property
    def action_space(self) -> spaces.Discrete:
        return spaces.Discrete(2)

    def episodes(self, rng: np.random.Generator, count: int) -> Episodes:
        return self.build(self.draw(rng, count))

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """All the randomness of the next `count` episodes."""
        return rng.integers(2**64, size=(count, self.scene_count, (self._ends[-1] + 1) // 2), dtype=np.uint64)

    def build(self, drawn: np.ndarray) -> Episodes:
        count, total = len(drawn), len(drawn) * self.scene_count
        words = drawn.view(np.uint32).reshape(total, -1)
        coin, lag, order, base, flips, _ = np.split(words, self._ends, axis=1)
        lags = 1 + _below(self.interval, lag[:, 0]) if self.has_free_lag else self.interval
        earlier = np.arange(total) - lags
        familiar, source = self._repeats(coin[:, 0], earlier)

        if self.shots:
            seeds = base.reshape(count, -1)[:, :4]
            rows = self.shots.shown(seeds, source.reshape(count, -1), earlier.reshape(count, -1), self.frames)
        elif self.variant == "noisy":
            rows = self._with_flips(self._bases(base, count).take(source, axis=0), flips)
        else:
            # With the frame's number in the low bits, sorting the words shuffles the frames.
            frame = np.sort(order & ~np.uint32(1023) | np.arange(self.frames, dtype=np.uint32), axis=1) & 1023
            if self.variant == "paper":
                frame[~familiar] = np.arange(self.frames)
            rows = self._with_flips(self._bases(base, count), flips).take(
                (source[:, None] * self.frames + frame).ravel(), axis=0
            )

        labels = np.full((count, self.steps), -1)
        labels[:, self.frames - 1 :: self.frames] = familiar.reshape(count, -1)
        return Episodes(rows.astype(np.float32).reshape(count, self.steps, -1), labels)

    def _repeats(self, coin: np.ndarray, earlier: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which scenes are familiar, and the scene whose content each one shows."""
        own = np.arange(len(coin))
        familiar = (coin >= 2**31) & (own % self.scene_count >= own - earlier)
        # A repeat is never repeated, so along a chain of winning coins every other scene is familiar.
        chained = np.flatnonzero(familiar)
        won, link = familiar.copy(), earlier[chained]
        while len(chained):
            longer = won[link]
            chained, link = chained[longer], earlier[link[longer]]
            familiar[chained] ^= True
        if self.shots:  # a shot has frames for two showings
            repeats = np.flatnonzero(familiar)
            familiar[np.delete(repeats, np.unique(earlier[repeats], return_index=True)[1])] = False
        return familiar, np.where(familiar, earlier, own)

    def _bases(self, words: np.ndarray, count: int) -> np.ndarray:
        if self.pictures is None:
            bits = np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=1, count=self.frame_size)
            return 2 * bits.view(np.int8) - 1
        seeds = words.reshape(count, -1)[:, :4]
        chosen = [
            np.random.default_rng(seed).choice(len(self.pictures), self.scene_count, False) for seed in seeds
        ]
        return self.pictures[np.concatenate(chosen)]

    def _with_flips(self, bases: np.ndarray, words: np.ndarray) -> np.ndarray:
        """Each base once a frame, with distinct positions of each variant flipped, by Floyd's sampling."""
        rows = bases.repeat(self.frames, axis=0)
        values, flipped = rows.reshape(-1), np.zeros(rows.size, bool)
        starts = (np.arange(len(rows)) * self.frame_size).reshape(-1, self.frames)
        starts = starts[:, self.frames - self._variants :]
        for index in range(self._flips):
            top = self.frame_size - self._flips + index
            at = starts + _below(top + 1, words[:, index :: self._flips])
            if index:
                at = np.where(flipped[at], starts + top, at)
            flipped[at] = True
            values[at] *= -1
        return rows


def _below(limit: int, words: np.ndarray) -> np.ndarray:
    return words.astype(np.int64) * limit >> 32


class SceneExperience:
    """One round of the curriculum: fresh episodes at `interval`, with `frames` frames to a scene."""

    def __init__(
        self,
        index: int,
        stream: SceneStream,
        rng: np.random.Generator,
        episodes: int,
        spend: Callable[[int], None],
    ) -> None:
        self.index = index
        self.told: set[str] = set()  # which of `interval` and `frames` the agent has read
        self._stream, self._rng, self._left, self._spend = stream, rng, episodes, spend

    @property
    def interval(self) -> int:
        self.told.add("interval")
        return self._stream.interval

    @property
    def frames(self) -> int:
        self.told.add("frames")
        return self._stream.frames

    def batches(self, size: int) -> Iterator[Episodes]:
        """`size` episodes at a time, until the round's frames are spent."""
        size, stream = checked_batch_size(size), self._stream
        ahead = size * max(1, VALUES_MADE_AT_ONCE // (size * stream.steps * stream.frame_size))
        while self._left:
            x, y = stream.episodes(self._rng, min(ahead, self._left))
            for start in range(0, len(x), size):
                if not (count := min(size, len(x) - start, self._left)):  # another iterator spent the rest
                    return
                self._left -= count
                self._spend(count * stream.steps)
                yield Episodes(x[start : start + count], y[start : start + count])
