"""A class agent that scores every class, and so has both answers and probabilities."""

from typing import Any

import numpy as np
from scipy.special import softmax

from kenyon.agents.base import ClassAgent

# Scores that are not logits are scaled so that a perfect match leads a typical class by this many.
CLEAR_LEAD = 15
_LOWEST = float(np.finfo(np.float32).min)  # stands for minus infinity, of which a whole row has no softmax


class ScoringAgent(ClassAgent):
    """A subclass defines `class_scores`, and `score_temperature` unless they are logits."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "act" in vars(cls) and not {"class_scores", "predict_proba"} & vars(cls).keys():
            # It answers in its own way, which the inherited probabilities would contradict.
            cls.predict_proba = None  # type: ignore[method-assign, assignment]

    def class_scores(self, observations: np.ndarray) -> np.ndarray:
        """For samples (n, ...), a score for each class: (n, classes). The highest is the answer."""
        raise NotImplementedError

    def score_temperature(self, scores: np.ndarray) -> float | np.ndarray:
        """What `scores` are divided by to give logits: one number, or one for each sample as (n, 1)."""
        return 1

    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        return self.class_scores(observations).argmax(1), state

    def predict_proba(self, observations: np.ndarray) -> np.ndarray:
        """For samples (n, ...), float64 probabilities (n, classes). They are not calibrated."""
        scores = self.class_scores(observations)[:, : self.classes].astype(np.float64)
        temperature = self.score_temperature(scores)
        logits = np.full((len(scores), self.classes), _LOWEST)  # a head that grows has fewer columns
        logits[:, : scores.shape[1]] = scores / np.where(temperature > 0, temperature, 1)
        return softmax(np.maximum(logits, _LOWEST), axis=1)


def as_precise_as(observations: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Streams give float32, whose sums round by the size of the batch. Whoever minds that gives float64."""
    return x.astype(np.float64) if observations.dtype == np.float64 else x
