"""Incremental classifier and representation learning, iCaRL."""

import copy
import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize, one_hot

from kenyon.agents.scaling import Batch
from kenyon.agents.scoring import CLEAR_LEAD
from kenyon.baselines.gradient.buffers import BalancedBuffer, buffer_size_setting
from kenyon.baselines.models import CHUNK
from kenyon.baselines.networks import MLP
from kenyon.baselines.training import GradientAgent
from kenyon.envs import UserError
from kenyon.envs.classes.stream import ClassExperience


class ICaRL(GradientAgent):
    """Distils old classes while it trains, keeps exemplars by herding, and answers by their nearest mean."""

    version = 1
    display_name = "iCaRL"
    reference = "Rebuffi et al. (2017), iCaRL: incremental classifier and representation learning"
    saved = ("buffer", "means")

    model: str = MLP
    buffer_size: int = buffer_size_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.buffer_size < self.classes:
            raise UserError(
                f"iCaRL needs an exemplar of each class: a buffer_size of {self.classes:,} or more."
            )
        self.buffer = BalancedBuffer(self.buffer_size, x=self.observation_space)
        self.means = self.tensor(np.zeros((self.classes, self._last_layer().in_features), np.float32))

    def before_experience(self, experience: ClassExperience) -> None:
        # A class that comes back is taught by its labels, which the teacher may have wrong.
        self.is_distilled = self.tensor(self.is_old & ~np.isin(range(self.classes), experience.classes))
        self.teacher = copy.deepcopy(self.network).eval().requires_grad_(False)

    def steps_in(self, experience: ClassExperience) -> int:
        return self.epochs_for(experience) * math.ceil(len(experience) / self._new_in_a_batch(experience))

    def batches(self, experience: ClassExperience) -> Iterator[Batch]:
        """Each epoch is a pass over the new samples and the exemplars, evenly mixed."""
        size = self._new_in_a_batch(experience)
        for _ in range(self.epochs_for(experience)):
            shares = np.array_split(self.rng.permutation(len(self.buffer)), math.ceil(len(experience) / size))
            for (x, y), rows in zip(self.one_pass(experience, size), shares, strict=True):
                old = self.buffer.rows(rows)
                yield np.concatenate([x, old["x"]]), np.concatenate([y, old["y"]])

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        logits, targets = self.network(x), one_hot(y, self.classes).float()
        if self.is_distilled.any():
            targets = torch.where(self.is_distilled, self.teacher(self.as_trained_on(x)).sigmoid(), targets)
        return binary_cross_entropy_with_logits(logits, targets, reduction="sum") / len(y)

    def after_experience(self, experience: ClassExperience) -> None:
        del self.teacher, self.is_distilled
        # The buffer keeps each class's earliest rows, so they go in best first.
        self.buffer.extend({"x": x, "y": y} for x, y in self.one_pass(experience, CHUNK))
        labels, best_first = self.buffer.columns["y"], []
        most = self.buffer_size // len(np.unique(labels)) + 1
        for label in np.unique(labels):
            rows = np.flatnonzero(labels == label)
            if label in experience.classes:
                rows = rows[herding_order(self._features_of(rows), most)]
            best_first.append(rows)
        self.buffer.keep(np.concatenate(best_first))
        for label in np.unique(kept := self.buffer.columns["y"]):
            features = self._features_of(np.flatnonzero(kept == label))
            self.means[label] = normalize(features.mean(0), dim=0)

    def class_scores(self, observations: np.ndarray) -> np.ndarray:
        cosines = self.features(self.inputs(observations)) @ self.means.T
        return np.where(self.is_old, cosines.numpy(force=True), -np.inf)

    def score_temperature(self, scores: np.ndarray) -> float:
        return 1 / CLEAR_LEAD

    @torch.no_grad()
    def features(self, x: np.ndarray) -> Tensor:
        """The input of the network's last linear layer, at length 1."""
        seen: list[Tensor] = []
        with self._last_layer().register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
            self.network.eval()(self.tensor(x))
        return normalize(seen[-1].float())

    def _features_of(self, rows: np.ndarray) -> Tensor:
        chunks = np.split(rows, range(CHUNK, len(rows), CHUNK))
        return torch.cat([self.features(self.buffer.rows(chunk)["x"]) for chunk in chunks])

    def _last_layer(self) -> nn.Linear:
        if not (layers := [module for module in self.network.modules() if isinstance(module, nn.Linear)]):
            raise UserError(f"iCaRL takes its features from a last nn.Linear, and {self.model} has none.")
        return layers[-1]

    def _new_in_a_batch(self, experience: ClassExperience) -> int:
        return math.ceil(self.batch_size * len(experience) / (len(experience) + len(self.buffer)))


def herding_order(features: Tensor, most: int) -> np.ndarray:
    """Rows of `features` (n, width), each the one that brings the mean so far nearest to the mean of all."""
    deviations = (features - features.mean(0)).numpy(force=True)
    costs, order = np.vecdot(deviations, deviations) / 2, []
    for _ in range(min(most, len(deviations))):
        order.append(best := int(costs.argmin()))
        costs += deviations @ deviations[best]
        costs[best] = np.inf
    return np.array(order)
