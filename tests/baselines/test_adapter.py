"""The first-session adapter, on a tiny untrained transformer."""

import json

import numpy as np
import pytest
import safetensors.torch
import torch
from gymnasium.spaces import Box

import kenyon
from kenyon.baselines.analytic.slda import SLDA
from kenyon.envs import UserError
from kenyon.envs.classes.stream import ClassExperience

timm = pytest.importorskip("timm")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """As timm's name for a folder, with the bytes of its weights."""
    folder, shape = tmp_path_factory.mktemp("vit"), {"img_size": 32, "depth": 2}
    torch.manual_seed(0)
    network = timm.create_model("test_vit", num_classes=0, **shape)
    safetensors.torch.save_file(network.state_dict(), folder / "model.safetensors")
    config = {"architecture": "test_vit", "num_classes": 0, "model_args": shape}
    config["pretrained_cfg"] = network.pretrained_cfg | {"input_size": [3, 32, 32], "num_classes": 0}
    (folder / "config.json").write_text(json.dumps(config))
    return f"local-dir:{folder}", sum(weights.nbytes for weights in network.parameters())


def test_an_adapter_runs_beside_each_blocks_mlp(tiny, pictures, build):
    adapted = build("adapter", pictures, model=tiny[0], head="ncm").adapted.eval()
    plain, tokens = timm.create_model(tiny[0], pretrained=True).blocks[1], torch.randn(2, 5, adapted.width)
    torch.testing.assert_close(adapted.backbone[-1].blocks[1](tokens), plain(tokens))
    down, *_, up = adapted.adapters[1].layers
    torch.nn.init.normal_(up.weight)
    attended = tokens + plain.ls1(plain.attn(plain.norm1(tokens)))
    expected = plain(tokens) + 0.1 * up(down(attended).relu())
    torch.testing.assert_close(adapted.backbone[-1].blocks[1](tokens), expected)


def test_only_the_first_experience_trains_and_the_head_gets_the_adapted_features(tiny, pictures, build):
    agent = build("adapter", pictures, model=tiny[0], head="slda", epochs=3, learning_rate=0.5)
    head, x = SLDA(Box(-9, 9, (agent.adapted.width,)), pictures.action_space, seed=0), pictures.test_set(0)[0]
    features = [agent.features(x)]
    for own, same in zip(pictures.experiences(0), pictures.experiences(0), strict=True):
        agent.learn(own)
        features.append(agent.features(x))
        images, y = next(same.batches(len(same)))
        head.learn(ClassExperience(same.index, same.classes, agent.features(images), y, None, same._drawn))
    assert not np.allclose(features[0], features[1]) and np.array_equal(features[1], features[2])
    np.testing.assert_allclose(agent.class_scores(x), head.class_scores(features[2]), rtol=0.02, atol=0.02)


@pytest.mark.parametrize(("head", "settings"), [("mb-plus", {}), ("ranpac", {"units": 64})])
def test_it_resumes_from_weights_that_leave_the_backbone_out(head, settings, tiny, pictures, taught, build):
    settings = {"model": tiny[0], "head": head, "head_settings": settings, "epochs": 1}
    agent, resumed = taught("adapter", pictures, **settings), build("adapter", pictures, **settings)
    resumed.load_state_dict(saved := agent.state_dict())
    x = pictures.test_set(1)[0]
    np.testing.assert_array_equal(resumed.predict_proba(x), agent.predict_proba(x))
    assert not any("backbone" in name for name in saved)


def test_what_a_gpu_learned_in_bfloat16_resumes_on_a_cpu(tiny, cuda, pictures, taught, build):
    settings = {"model": tiny[0], "head": "ncm", "epochs": 1}
    agent = taught("adapter", pictures, device=cuda, precision="bfloat16", **settings)
    (on_cpu := build("adapter", pictures, **settings)).load_state_dict(agent.state_dict())
    x = pictures.test_set(1)[0]
    assert (
        0 < np.linalg.norm(on_cpu.features(x) - agent.features(x)) < 0.05 * np.linalg.norm(agent.features(x))
    )


def test_frozen_weights_weigh_alike_in_an_agent_and_in_an_environment(tiny, picture_arrays):
    def run(agent, settings, backbone):
        stream = {"data": picture_arrays, "backbone": backbone, "experiences": 2}
        entry = kenyon.evaluate("ClassIncremental-v0", agent, 1, settings, stream)
        assert entry.unranked is None
        return [
            entry.metrics[name].mean if name in entry.metrics else 0
            for name in ("frozen_bytes", "memory_bytes")
        ]

    name, size = tiny
    frozen, learned = run("adapter", {"model": name, "head": "ncm", "epochs": 1, "hidden_units": 2}, "pixels")
    assert frozen == size == run("ncm", {}, name)[0] and learned < size / 10


def test_fine_tuned_weights_are_learned_memory_and_may_be_forbidden(tiny, picture_arrays):
    stream = {"data": picture_arrays, "backbone": "pixels", "image_size": 32, "experiences": 2}
    settings = {"model": tiny[0], "pretrained": True, "epochs": 2}
    entry = kenyon.evaluate("CIFAR100Online-v0", "finetune", 1, settings, stream)
    assert "frozen_bytes" not in entry.metrics and entry.metrics["memory_bytes"].mean > tiny[1]
    assert "pretrained weights" in entry.unranked and "more than 1 pass" in entry.unranked
    assert kenyon.evaluate("CIFAR100Online-v0", "finetune", 1, {"epochs": 1}, stream).unranked is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"model": "test_resnet"}, "needs a vision transformer"), ({"head": "lstm"}, "cannot be a head")],
)
def test_mistakes(settings, message, pictures, build):
    with pytest.raises(UserError, match=message):
        build("adapter", pictures, **{"model": "test_vit", "pretrained": False} | settings)
    with pytest.raises(UserError, match="backbone=pixels"):
        build("adapter")
