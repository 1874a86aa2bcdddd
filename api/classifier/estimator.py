"""The scikit-learn estimator."""

import copy
import os
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from kenyon.classifier.inputs import Recipe, raw_samples
from kenyon.classifier.labels import checked_labels, numbered
from kenyon.classifier.learner import Learner, agent_settings
from kenyon.classifier.model_file import Description, StoredRecipe, damaged, read_model, write_model
from kenyon.data.errors import UserError


class Classifier(ClassifierMixin, BaseEstimator):
    """Learns new classes at any time, and keeps the old ones.

    `X` is features (samples, features), images (paths, Pillow pictures or an array) or texts.

    agent: mb-plus, or a closed-form agent: slda, ncm, fecam, ranpac, fly-cl, acil or randumb.
    backbone: what turns images or texts into features. None: the default for whichever comes.
    settings: the agent's, by name. `kenyon list AGENT` shows them.
    seed: for agents with random units.
    device: where the backbone runs.
    """

    def __init__(
        self,
        agent: str = "mb-plus",
        *,
        backbone: str | None = None,
        settings: dict[str, Any] | None = None,
        seed: int = 0,
        device: str = "cpu",
    ) -> None:
        self.agent = agent
        self.backbone = backbone
        self.settings = settings
        self.seed = seed
        self.device = device

    def fit(self, X: Any, y: Any) -> Self:
        """Forget everything, and learn these samples."""
        taught = type(self)(**self.get_params()).partial_fit(X, y)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(vars(taught))
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn these samples too, of new classes or old ones. After an error the model is as it was.

        `classes` is not needed, and is taken because scikit-learn's tools pass it.
        """
        self.__dict__.update(vars(copy.copy(self)._taught(X, y)))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each sample."""
        x = self._features_to_answer(X)
        return self._arrived[self._learner.answers(x)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities (samples, classes), with the columns in the order of `classes_`."""
        x = self._features_to_answer(X)
        return self._learner.probabilities(x)[:, np.argsort(self._arrived)]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file, which appears whole or not at all."""
        self._require_fitted()
        learner, recipe = self._learner, dict(vars(self._recipe))
        taught = recipe.pop("taught")
        description = Description(
            agent=learner.name,
            agent_version=learner.agent.version,
            settings=learner.settings,
            seed=learner.seed,
            features=self.n_features_in_,
            feature_names=list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None,
            classes=self._arrived.tolist(),
            recipe=StoredRecipe(**recipe),
        )
        write_model(Path(path).expanduser(), description, learner.state_dict() | {"taught": taught})

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, device: str = "cpu") -> Self:
        """The model that `save` wrote. It can go on learning."""
        saved, arrays = read_model(path := Path(path).expanduser())
        try:
            recipe = Recipe(**saved.recipe.model_dump(), taught=arrays["taught"])
            learner = Learner.restored(saved, arrays)
        except UserError as error:
            raise UserError(
                f"{path} cannot be opened by this kenyon, and may need a newer one. {error}"
            ) from error
        except (ValueError, LookupError, TypeError) as error:
            raise damaged(path, error) from error
        options = {"backbone": recipe.backbone or None, "settings": learner.settings, "seed": saved.seed}
        model = cls(saved.agent, **options, device=device)  # type: ignore[arg-type]
        model.n_features_in_ = saved.features
        if saved.feature_names:
            model.feature_names_in_ = np.array(saved.feature_names, object)
        return model._knowing(learner, recipe, np.array(saved.classes))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # These two keep only a sample's direction, which loses much of scikit-learn's two-feature test.
        tags.classifier_tags.poor_score = self.agent in ("ncm", "slda")
        return tags

    def _taught(self, X: Any, y: Any) -> Self:
        """It changes this object, but none of the parts that it shares with the one it was copied from."""
        is_first = not self.__sklearn_is_fitted__()
        settings = agent_settings(self.agent, self.settings or {})
        if not is_first and (self.agent, settings) != (self._learner.name, self._learner.settings):
            raise UserError(
                "The agent or its settings have changed since it learned. Call fit to start anew."
            )
        recipe = Recipe(self.backbone or "") if is_first else copy.copy(self._recipe)
        known = None if is_first else self._arrived
        if (raw := self._raw_samples(X)) is None:
            x = self._validated(X, reset=is_first)
            numbers, arrived = numbered(checked_labels(y, len(x)), known)
        else:
            numbers, arrived = numbered(checked_labels(y, len(raw)), known)
            samples, digests = recipe.read(raw, self.device)
            if not len(rows := recipe.untaught(digests, numbers)):
                return self
            x, numbers = self._embedded(samples[rows], recipe), numbers[rows]
            self.n_features_in_ = x.shape[1]
        learner = Learner(self.agent, settings, self.seed, x.shape[1], 1) if is_first else self._learner
        return self._knowing(learner.after(x, numbers), recipe, arrived)

    def _knowing(self, learner: Learner, recipe: Recipe, arrived: np.ndarray) -> Self:
        self._learner: Learner = learner
        self._recipe: Recipe = recipe
        self._arrived: np.ndarray = arrived
        order = np.argsort(arrived)
        self.classes_, self.class_count_ = arrived[order], learner.counts[order]
        self.backbone_, self.takes_ = recipe.backbone or None, recipe.takes or "features"
        return self

    def _features_to_answer(self, X: Any) -> np.ndarray:
        self._require_fitted()
        if (raw := self._raw_samples(X)) is None:
            return self._validated(X, reset=False)
        recipe = copy.copy(self._recipe)  # asking changes nothing
        return self._embedded(recipe.read(raw, self.device)[0], recipe)

    def _raw_samples(self, X: Any) -> np.ndarray | None:
        raw = raw_samples(X)
        if raw is not None and self.__sklearn_is_fitted__() and not self.backbone_:
            raise UserError(
                f"This model learned from {self.n_features_in_:,} features and has no backbone, so it takes "
                "no images or texts. Give it features, or name the backbone that made them before it learns."
            )
        return raw

    def _embedded(self, samples: np.ndarray, recipe: Recipe) -> np.ndarray:
        x = recipe.features(samples, self.device)
        if x.shape[1] != getattr(self, "n_features_in_", x.shape[1]):
            raise UserError(
                f"{recipe.backbone} gives {x.shape[1]:,} features, and the model learned from "
                f"{self.n_features_in_:,}. Name the backbone that made those."
            )
        return x

    def _validated(self, X: Any, reset: bool) -> np.ndarray:
        try:
            return validate_data(self, X, reset=reset, dtype=np.float32, order="C")
        except ValueError as error:
            raise UserError(str(error)) from error

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                "This Classifier is not fitted yet. Call fit or partial_fit, or load a model."
            )
