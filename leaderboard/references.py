"""Figures from the papers, drawn as lines beside the entries of the task that the paper set."""

from dataclasses import dataclass

from pydantic import JsonValue

from kenyon.leaderboard.schema import Env

_ROBINSON = "Robinson et al., Informing generative replay for continual learning with long-term memory formation in the fruit fly"  # noqa: E501
_LI = "Li, Novel Memory Plasticity and Readout Layers for Continual Scene Detection"


@dataclass(frozen=True)
class Reference:
    env_id: str
    settings: dict[str, JsonValue]
    value: float
    method: str
    source: str

    @property
    def label(self) -> str:
        return f"Paper, {self.method}: {self.value:g}"


_CIFAR = "kenyon/SplitCIFAR100-v0"
REFERENCES = [
    Reference(_CIFAR, {"experiences": 25, "split": "test"}, 0.35, "with replay", _ROBINSON),
    Reference(_CIFAR, {"experiences": 25, "split": "test"}, 0.15, "without replay", _ROBINSON),
    Reference(_CIFAR, {"experiences": 1, "split": "test"}, 0.58, "offline for 50 epochs", _ROBINSON),
    Reference(_CIFAR, {"experiences": 1, "split": "test"}, 0.37, "offline for one epoch", _ROBINSON),
    Reference(
        "kenyon/SceneDetectionPaper-v0",
        {"frame_size": 25, "frames": 4, "variation": 0.1},
        14,
        "M-Memo(A)",
        _LI,
    ),
]
PAPER_FIGURES = {reference.method: reference.value for reference in REFERENCES}


def references_for(env: Env) -> list[Reference]:
    """None apply to a run that changed a setting which the paper fixes."""
    return [
        reference
        for reference in REFERENCES
        if reference.env_id == env.id
        and all(env.params.get(key, value) == value for key, value in reference.settings.items())
    ]
