import math

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector
from torch.optim import lr_scheduler

from kenyon.baselines.gradient.finetune import Finetune
from kenyon.data.errors import UserError

SCHEDULERS = {
    "constant": lambda optimizer, steps: lr_scheduler.ConstantLR(optimizer, 1),
    "linear": lambda optimizer, steps: lr_scheduler.LinearLR(optimizer, 1, 0, steps),
    "cosine": lr_scheduler.CosineAnnealingLR,
}


@pytest.mark.parametrize(
    ("name", "settings", "schedule"),
    [
        ("SGD", {"momentum": 0.9}, "cosine"),
        ("AdamW", {"betas": [0.8, 0.9]}, "linear"),
        ("RMSprop", {}, "constant"),
    ],
)
def test_training_equals_a_plain_loop_with_torchs_scheduler(name, settings, schedule, taught, digits):
    common = {"model": "mlp", "hidden_units": 8, "epochs": 2, "standardise": False, "weight_decay": 0.01}
    chosen = {"optimizer": name.lower(), "optimizer_settings": settings, "schedule": schedule}
    agent = taught("finetune", learning_rate=0.003, **common, **chosen)
    network = agent.new_network()
    for experience in digits.experiences(0):
        optimizer = getattr(torch.optim, name)(network.parameters(), 0.003, weight_decay=0.01, **settings)
        scheduler = SCHEDULERS[schedule](optimizer, 2 * math.ceil(len(experience) / 32))
        for x, y in (batch for _ in range(2) for batch in experience.batches(32)):
            optimizer.zero_grad()
            cross_entropy(network(torch.tensor(x)), torch.tensor(y)).backward()
            optimizer.step()
            scheduler.step()
    torch.testing.assert_close(*(parameters_to_vector(n.parameters()) for n in (agent.network, network)))


@pytest.mark.parametrize("name", ["finetune", "gdumb"])
def test_a_schedule_spans_exactly_the_steps_that_are_made(name, build, digits):
    agent, experience = build(name, schedule="linear", epochs=2, batch_size=50), next(digits.experiences(0))
    agent.learn(experience)
    assert agent.steps_in(experience) == len(list(agent.batches(experience)))


def test_a_method_that_outruns_its_schedule_is_told(digits):
    class Twice(Finetune):
        def batches(self, experience):
            return [*super().batches(experience)] * 2

    with pytest.raises(UserError, match="steps_in"):
        Twice(digits.observation_space, digits.action_space, seed=0, schedule="cosine").learn(
            next(digits.experiences(0))
        )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"optimizer": "adamm"}, "Did you mean 'adam"),
        ({"optimizer": "adam", "optimizer_settings": {"momentum": 0.9}}, "adam refuses.*momentum"),
        ({"optimizer_settings": {"lr": 0.1}}, "Set learning_rate"),
    ],
)
def test_a_bad_optimizer_is_named(settings, cause, taught):
    with pytest.raises(UserError, match=cause):
        taught("finetune", **settings)
