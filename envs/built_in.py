"""kenyon's own environments."""

from functools import partial

from kenyon.envs.catalogue import Published, register_env

_ROBINSON = (
    "Robinson et al., Informing generative replay for continual learning with long-term memory formation "
    "in the fruit fly"
)
_LI = "Li, Novel Memory Plasticity and Readout Layers for Continual Scene Detection"

_register_scenes = partial(
    register_env,
    protocol="kenyon.evaluation.protocols.scenes.protocol:SceneProtocol",
    entry_point="kenyon.envs.scenes.gym_env:SceneEnv",
    vector_entry_point="kenyon.envs.scenes.gym_env:SceneVectorEnv",
)


def register_built_in() -> None:
    register_env(
        "kenyon/SplitCIFAR100-v0",
        data="cifar100",
        experiences=25,
        description="The 100 classes of CIFAR-100 arrive a few at a time, with no task label.",
        published=[
            Published("with replay", 0.35, _ROBINSON, {"experiences": 25, "split": "test"}),
            Published("without replay", 0.15, _ROBINSON, {"experiences": 25, "split": "test"}),
            Published("offline for 50 epochs", 0.58, _ROBINSON, {"experiences": 1, "split": "test"}),
            Published("offline for one epoch", 0.37, _ROBINSON, {"experiences": 1, "split": "test"}),
        ],
    )
    register_env(
        "kenyon/SplitCIFAR10-v0",
        data="cifar10",
        experiences=5,
        description="The ten classes of CIFAR-10 arrive a few at a time, with no task label.",
    )
    register_env(
        "kenyon/SplitDigits-v0",
        data="digits",
        experiences=5,
        description="The ten digits arrive a few at a time, with no task label. Needs no download.",
    )
    register_env("kenyon/ClassIncremental-v0", description="The classes of your own data arrive in turn.")

    _register_scenes(
        "kenyon/SceneDetection-v0",
        scenario="standard",
        description="Was this scene shown R scenes ago? The longest R answered at 99 % wins.",
    )
    _register_scenes(
        "kenyon/SceneDetectionPaper-v0",
        scenario="paper",
        description="The paper's own stream, which leaks the label, and its promotion rule.",
        published=[Published("M-Memo(A)", 14, _LI, {"frame_size": 25, "frames": 4, "variation": 0.1})],
    )
    _register_scenes(
        "kenyon/SceneDetectionNoisy-v0",
        scenario="noisy",
        description="Scenes come back with fresh noise, at any lag up to R.",
    )
    _register_scenes(
        "kenyon/Familiarity-v0",
        scenario="standard",
        frames=1,
        variation=0.0,
        description="Was this single frame shown R frames ago? The HebbFF task.",
    )
    _register_scenes(
        "kenyon/ImageFamiliarity-v0",
        data="cifar100",
        scenario="standard",
        frames=1,
        variation=0.0,
        frame_size=50,
        description="Was this image shown R images ago?",
    )
