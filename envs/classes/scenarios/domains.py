"""The domains arrive in turn, in an order set by the seed, and the classes stay the same."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from kenyon.data.errors import UserError
from kenyon.envs.classes.scenarios.base import WithShots, group_sizes, in_groups
from kenyon.envs.settings import setting


class DomainIncremental(WithShots):
    tested_by: ClassVar = "domain"

    experiences: int | Sequence[int] | None = setting(
        None, "Groups of domains, or a list of their sizes; else one for each domain"
    )

    def split(
        self, labels: np.ndarray, rng: np.random.Generator, domains: np.ndarray | None
    ) -> Sequence[np.ndarray]:
        if domains is None:
            raise UserError(
                "scenario=domains needs data with domains: folders such as photo/cat/1.jpg, or a `domain` "
                "array (train_domain and test_domain, if there is a test set)."
            )
        present, numbers = np.unique(domains, return_inverse=True)
        count = len(present)
        sizes = group_sizes(count if self.experiences is None else self.experiences, count, "domains")
        return self.thinned(in_groups(rng.permutation(count)[numbers], sizes), labels, rng)
