"""Learning without forgetting."""

import copy

from torch import Tensor
from torch.nn.functional import kl_div

from kenyon.baselines.gradient.losses import cross_entropy_among, restrict_loss_setting
from kenyon.baselines.models import MAX_FACTOR
from kenyon.baselines.training import GradientAgent
from kenyon.envs.classes.stream import ClassExperience
from kenyon.envs.settings import setting


class LwF(GradientAgent):
    """On new samples, keeps the old classes' softened outputs close to what they were."""

    display_name = "LwF"
    reference = "Li and Hoiem (2016), Learning without forgetting"

    learning_rate: float = 0.0001
    strength: float = setting(100.0, "The weight of the distillation loss", ge=0, le=MAX_FACTOR)
    temperature: float = setting(2.0, "Softens the outputs that are compared", gt=0, le=MAX_FACTOR)
    restrict_loss: bool = restrict_loss_setting()

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        logits = self.network(x)
        loss = cross_entropy_among(logits, y, self.current_classes if self.restrict_loss else None)
        now, before = self.softened(logits), self.softened(self.teacher(self.as_trained_on(x)))
        return loss + self.strength * kl_div(now, before, reduction="batchmean", log_target=True)

    def softened(self, logits: Tensor) -> Tensor:
        """Log-probabilities among the old classes."""
        return (logits[:, self.tensor(self.is_old)] / self.temperature).log_softmax(1)

    def before_experience(self, experience: ClassExperience) -> None:
        self.teacher = copy.deepcopy(self.network).eval().requires_grad_(False)

    def after_experience(self, experience: ClassExperience) -> None:
        del self.teacher
