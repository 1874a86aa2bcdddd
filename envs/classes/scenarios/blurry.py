"""Si-Blurry (Moon et al., ICCV 2023): hidden tasks of random size, some of whose classes leak into others."""

from collections.abc import Sequence

import numpy as np

from kenyon.envs.classes.scenarios.base import WithShots, in_groups
from kenyon.envs.settings import setting


class Blurry(WithShots):
    experiences: int = setting(50, "Equal pieces in which the stream is handed over and tested", ge=1)
    tasks: int = setting(5, "Hidden tasks", ge=1, le=10_000)
    disjoint_percent: int = setting(50, "Of the classes, those that stay in one task: N", ge=0, le=100)
    blurred_percent: int = setting(10, "Of the other classes' samples, those dealt anew: M", ge=0, le=100)

    def split(
        self, labels: np.ndarray, rng: np.random.Generator, domains: np.ndarray | None
    ) -> Sequence[np.ndarray]:
        stream = np.concatenate(self.hidden_tasks(labels, rng))
        return np.array_split(stream, min(self.experiences, len(stream)))

    def hidden_tasks(self, labels: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """The shuffled rows of each task, which may be none. The first labels are the disjoint classes."""
        classes = int(labels.max()) + 1
        disjoint = classes * self.disjoint_percent // 100
        sizes = [*self._shares(disjoint, rng), *self._shares(classes - disjoint, rng)]
        groups = in_groups(labels, sizes)
        tasks = [np.concatenate(groups[task :: self.tasks]) for task in range(self.tasks)]
        tasks = self.thinned(tasks, labels, rng)

        blurry = [rng.permutation(rows[labels[rows] >= disjoint]) for rows in tasks]
        shares = self._shares(sum(map(len, blurry)) * self.blurred_percent // 100, rng)
        # A task may have less than its share to give. The last tasks then get less back.
        pool = np.concatenate([rows[:share] for rows, share in zip(blurry, shares, strict=True)])
        dealt = np.split(rng.permutation(pool), np.cumsum(shares)[:-1])
        return [
            rng.permutation(np.concatenate([np.setdiff1d(own, pool), received]))
            for own, received in zip(tasks, dealt, strict=True)
        ]

    def _shares(self, total: int, rng: np.random.Generator) -> list[int]:
        """`total` cut at random points into a share for each task."""
        cuts = np.sort(rng.integers(max(total, 1), size=self.tasks - 1))
        return np.diff([0, *cuts, total]).tolist()
