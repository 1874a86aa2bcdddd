"""kenyon's own environments."""

from functools import partial

from kenyon.data import QUICKEST_BACKBONE
from kenyon.envs.catalogue import Published, register_env

_ROBINSON = (
    "Robinson et al., Informing generative replay for continual learning with long-term memory formation "
    "in the fruit fly"
)
_LI = "Li, Novel Memory Plasticity and Readout Layers for Continual Scene Detection"
_MCDONNELL = "McDonnell et al., RanPAC: Random Projections and Pre-trained Models for Continual Learning"
_AVALANCHE = "ContinualAI, continual-learning-baselines: results reproduced with Avalanche"

VIT = "vit_base_patch16_224.augreg_in21k"
_PLAIN = {"scenario": "classes", "shots": None, "imbalance": 1, "split": "test"}
_INC10 = _PLAIN | {"experiences": 10, "class_order": "pycil", "backbone": VIT}

_register_scenes = partial(
    register_env,
    protocol="kenyon.evaluation.protocols.scenes.protocol:SceneProtocol",
    entry_point="kenyon.envs.scenes.gym_env:SceneEnv",
    vector_entry_point="kenyon.envs.scenes.gym_env:SceneVectorEnv",
)


def register_built_in() -> None:
    _register_split_streams()
    _register_benchmarks()
    _register_pixel_streams()
    _register_scene_streams()


def _register_split_streams() -> None:
    register_env(
        "kenyon/SplitCIFAR100-v0",
        data="cifar100",
        experiences=25,
        description="The 100 classes of CIFAR-100 arrive four at a time. How many test images are named "
        "rightly at the end?",
        published=[
            Published("with replay", 0.35, _ROBINSON, _PLAIN | {"experiences": 25}),
            Published("without replay", 0.15, _ROBINSON, _PLAIN | {"experiences": 25}),
            Published("offline for 50 epochs", 0.58, _ROBINSON, _PLAIN | {"experiences": 1}),
            Published("offline for one epoch", 0.37, _ROBINSON, _PLAIN | {"experiences": 1}),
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


def _register_benchmarks() -> None:
    """The streams of the literature on pretrained models."""
    register = partial(register_env, backbone=VIT)
    register(
        "kenyon/CIFAR100Inc10-v0",
        data="cifar100",
        experiences=10,
        class_order="pycil",
        description="Learn the 100 classes of CIFAR-100 ten at a time, without forgetting the earlier "
        "ones. Papers call it B0-Inc10.",
        published=[
            Published("nearest class mean", 0.834, _MCDONNELL, _INC10),
            Published("ridge regression, with no expansion", 0.870, _MCDONNELL, _INC10),
            Published("linear probe, trained offline", 0.879, _MCDONNELL, _INC10),
            Published("RanPAC's head", 0.890, _MCDONNELL, _INC10),
            Published("RanPAC, backbone tuned on the first task", 0.922, _MCDONNELL, _INC10),
            Published("backbone fine-tuned offline", 0.938, _MCDONNELL, _INC10),
        ],
    )
    register(
        "kenyon/CIFAR100Base50-v0",
        data="cifar100",
        experiences=[50] + [10] * 5,
        class_order="pycil",
        ranked_by="average_accuracy",
        description="Start with 50 classes of CIFAR-100, then add the rest ten at a time.",
    )
    register(
        "kenyon/CIFAR100FewShot-v0",
        data="cifar100",
        experiences=[60] + [5] * 8,
        class_order="natural",
        shots=5,
        description="Start with 60 classes of CIFAR-100, then add 40 more from only five images each.",
    )
    register(
        "kenyon/CIFAR100LongTail-v0",
        data="cifar100",
        experiences=10,
        class_order="pycil",
        imbalance=100,
        description="Learn common and rare classes, with 500 down to five images each. All count equally "
        "in the test.",
    )
    register(
        "kenyon/CIFAR100Blurry-v0",
        data="cifar100",
        scenario="blurry",
        ranked_by="average_accuracy",
        description="Learn from a stream in which classes fade in and out, with a test every 1,000 "
        "images. Papers call it Si-Blurry.",
    )
    register(
        "kenyon/PACSDomains-v0",
        data="pacs",
        scenario="domains",
        description="Learn the same seven classes as photos, paintings, cartoons and sketches, one style "
        "at a time.",
    )
    register(
        "kenyon/ImageNetR-v0",
        data="imagenet-r",
        experiences=10,
        class_order="pycil",
        published=_on_pilots_split(nearest_mean=0.612, head=0.718, tuned=0.779),
        description="ImageNet-R as 10 × 20 classes in PyCIL's order.",
    )
    register(
        "kenyon/CUB200-v0",
        data="cub200",
        experiences=10,
        class_order="pycil",
        published=_on_pilots_split(nearest_mean=0.851, head=0.887, tuned=0.903),
        description="The birds of CUB-200-2011 as 10 × 20 classes in PyCIL's order.",
    )


def _on_pilots_split(nearest_mean: float, head: float, tuned: float) -> list[Published]:
    """RanPAC's figures beyond CIFAR-100, for which its ViT was also trained on ImageNet-1k."""
    figures = {"nearest class mean": nearest_mean, "RanPAC's head": head, "RanPAC, backbone tuned": tuned}
    settings = _INC10 | {"backbone": f"{VIT}_ft_in1k"}
    return [
        Published(f"{method}, on LAMDA-PILOT's split", value, _MCDONNELL, settings)
        for method, value in figures.items()
    ]


def _register_pixel_streams() -> None:
    """The streams of the literature on networks that are trained from the start."""
    online = _PLAIN | {"experiences": 20, "backbone": "pixels", "image_size": None}
    register_env(
        "kenyon/CIFAR100Online-v0",
        data="cifar100",
        backbone="pixels",
        experiences=20,
        max_passes=1,
        pretraining=False,
        description="Learn CIFAR-100 from raw pixels, five classes at a time. Each image is shown once, "
        "and nothing is pretrained.",
        published=[
            Published("replay, in Avalanche", 0.21, _AVALANCHE, online),
            Published("ER-ACE, in Avalanche", 0.24, _AVALANCHE, online),
        ],
    )
    permuted = online | {"scenario": "permuted", "experiences": 10}
    del permuted["shots"]
    register_env(
        "kenyon/PermutedMNIST-v0",
        data="mnist",
        backbone="pixels",
        scenario="permuted",
        class_order="natural",
        description="Learn the ten digits ten times, each time with the pixels shuffled in a new way.",
        published=[Published(f"{name}, in Avalanche", 0.83, _AVALANCHE, permuted) for name in ("EWC", "SI")],
    )


def _register_scene_streams() -> None:
    _register_scenes(
        "kenyon/SceneDetection-v0",
        scenario="standard",
        description="Was this scene of random frames also shown R scenes ago? The score is the longest R "
        "answered with 99 % accuracy.",
    )
    _register_scenes(
        "kenyon/SceneDetectionPaper-v0",
        scenario="paper",
        protocol="kenyon.evaluation.protocols.scenes.protocol:PaperSceneProtocol",
        description="The paper's own scenes. Their frame order leaks the answer, so a rule with no "
        "memory is 91 % right. Use it only to reproduce the paper.",
        published=[Published("M-Memo(A)", 14, _LI, {"frame_size": 25, "frames": 4, "variation": 0.1})],
    )
    _register_scenes(
        "kenyon/SceneDetectionNoisy-v0",
        scenario="noisy",
        description="Was a noisy copy of this scene shown within the last R scenes?",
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
    _register_scenes(
        "kenyon/VideoScenes-v0",
        data="cifar100",
        scenario="video",
        backbone=QUICKEST_BACKBONE,
        variation=0.0,
        description="Were other frames of this video shot shown within the last R scenes?",
    )
