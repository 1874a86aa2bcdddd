"""The classes arrive in groups, each class once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kenyon.envs.classes.scenarios.base import WithShots, even_sizes, group_sizes, in_groups
from kenyon.envs.settings import setting

DEFAULT_EXPERIENCES = 5


class ClassIncremental(WithShots):
    experiences: int | Sequence[int] | None = setting(
        None, "Groups of classes, or a list of their sizes; else 5, or one for each class if fewer"
    )

    def split(
        self, labels: np.ndarray, rng: np.random.Generator, domains: np.ndarray | None
    ) -> Sequence[np.ndarray]:
        classes = int(labels.max()) + 1
        sizes = group_sizes(self.in_effect(classes)["experiences"], classes, "classes")
        return self.thinned(in_groups(labels, sizes), labels, rng)

    def in_effect(self, classes: int) -> dict[str, Any]:
        experiences = min(DEFAULT_EXPERIENCES, classes) if self.experiences is None else self.experiences
        if isinstance(experiences, list | tuple | np.ndarray):  # [10] * 10 shares the table of 10
            sizes = list(experiences)
            experiences = len(sizes) if sizes and sizes == even_sizes(classes, len(sizes)) else sizes
        return super().in_effect(classes) | {"experiences": experiences}
