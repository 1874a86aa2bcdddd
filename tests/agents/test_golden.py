"""Golden runs: a built-in agent's results may move only when its `version` does.

`python tests/agents/test_golden.py` renews golden.json. If the runs here have changed, delete it first.
"""

import json
import random
import sys
import tempfile
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces

from kenyon.agents.interface import settings_of
from kenyon.agents.registry import BUILT_IN, load_agent
from kenyon.envs.scenes.settings import open_stream
from kenyon.envs.scenes.stream import SceneExperience

GOLDEN = Path(__file__).with_name("golden.json")
RENEW = "python tests/agents/test_golden.py"
SMALL = {"cells": 1024, "units": 256, "size": 16}  # for each agent that has such a setting
FOR_PIXELS = {"model": "test_vit", "pretrained": False, "head": "ncm", "epochs": 2, "filters": 8}
# Another processor's rounding can flip a few answers that nearly tie.
ACCURACY_TOLERANCE, WEIGHT_TOLERANCE = {"abs": 0.011}, {"rel": 0.005, "abs": 1e-7}


@dataclass
class Experience:
    index: int
    x: np.ndarray
    y: np.ndarray

    @property
    def classes(self):
        return tuple(np.unique(self.y).tolist())

    def __len__(self):
        return len(self.y)

    def batches(self, size):
        for start in range(0, len(self), size):
            yield self.x[start : start + size].copy(), self.y[start : start + size].copy()


def class_run(build):
    """Six overlapping classes, of which one comes back. Yields the new agent, then each accuracy."""
    rng = np.random.default_rng(0)
    means, axes = rng.normal(size=(2, 6, 64))

    def draw(classes, count):
        y = rng.choice(classes, count)
        x = 0.4 * means[y] + rng.normal(size=(count, 1)) * axes[y] + rng.normal(size=(count, 64))
        return np.float32(np.maximum(x, 0)), y

    yield (agent := build(spaces.Box(0, 10, (64,)), spaces.Discrete(6)))
    for index, classes in enumerate([(0, 1), (2, 3), (0, 4, 5)]):
        agent.learn(Experience(index, *draw(classes, 200)))
        x, y = draw(range(classes[-1] + 1), 500)
        yield np.mean(agent.act(x, None)[0] == y)


def pixel_run(build):
    """Four colours, in two experiences."""
    rng = np.random.default_rng(0)
    yield (agent := build(spaces.Box(0, 1, (3, 8, 8)), spaces.Discrete(4)))
    for index in range(2):
        y = 2 * index + np.arange(24) % 2
        x = np.float32(0.8 * np.eye(4, 3)[y, :, None, None] + 0.2 * rng.random((24, 3, 8, 8)))
        agent.learn(Experience(index, x, y))
        yield np.mean(agent.act(x, None)[0] == y)


def scene_run(build):
    """Two short rounds of the paper's stream, whose leak gives even `memoryless` something to learn."""
    stream = replace(open_stream(scenario="paper"), scenes=12)
    yield (agent := build(stream.observation_space, stream.action_space))
    for index, interval in enumerate((1, 3)):
        stream, rng = replace(stream, interval=interval), np.random.default_rng(index)
        agent.learn(SceneExperience(index, stream, rng, 96, lambda frames: None))
        (x, y), state, answers = stream.episodes(rng, 50), None, []
        for frames in x.swapaxes(0, 1):
            answer, state = agent.act(frames.copy(), state)
            answers.append(answer)
        yield np.mean((np.transpose(answers) == y)[y >= 0])


def write_connectome(folder):
    counts = np.random.default_rng(0).poisson(0.5, (40, 16))
    neurons = [f"{100 + cell},KCab-m,KCab-m_R" for cell in range(40)]
    neurons += [f"{200 + neuron},DA1_lPN,DA1_lPN_R" for neuron in range(16)]
    links = [f"{200 + neuron},{100 + cell},{counts[cell, neuron]}" for cell, neuron in np.argwhere(counts)]
    Path(folder, "traced-neurons.csv").write_text("\n".join(["bodyId,type,instance", *neurons]))
    Path(folder, "traced-total-connections.csv").write_text(
        "\n".join(["bodyId_pre,bodyId_post,weight", *links])
    )


def record(name, cls=None):
    """Its accuracies, and how far learning moved each array, which shows changes that flip no answer."""
    cls = cls or load_agent(name)
    for seed in random.seed, np.random.seed, torch.manual_seed:  # Avalanche draws on these
        seed(0)
    defaults = {setting: value.default for setting, value in settings_of(cls).items()}
    with tempfile.TemporaryDirectory() as folder:
        write_connectome(folder)
        settings = {key: value for key, value in (SMALL | {"wiring": folder}).items() if key in defaults}
        run = {"classes": class_run, "scenes": scene_run}[BUILT_IN[name].task]
        if BUILT_IN[name].needs_pixels:
            run, settings = pixel_run, {key: value for key, value in FOR_PIXELS.items() if key in defaults}
        steps = run(lambda *both_spaces: cls(*both_spaces, seed=0, **settings))
        arrays = getattr(next(steps), "state_dict", None) or dict
        before = arrays()
        figures = {f"accuracy {index}": accuracy for index, accuracy in enumerate(steps)}
    for key, array in arrays().items():
        if array.dtype.kind == "f" and array.size and not key.startswith(("adam.", "working.")):
            start = before[key] if np.shape(before.get(key)) == array.shape else 0
            figures[key] = np.sqrt(np.square(array - start, dtype=np.float64).mean())
    figures = {key: float(f"{value:.5g}") for key, value in figures.items()}
    return json.loads(
        json.dumps({"version": getattr(cls, "version", 1), "defaults": defaults, "figures": figures})
    )


def moved(old, new):
    """The defaults and figures that both records have, and that differ."""
    found = [key for key, value in new["defaults"].items() if old["defaults"].get(key, value) != value]
    for key, value in new["figures"].items():
        tolerance = ACCURACY_TOLERANCE if key.startswith("accuracy") else WEIGHT_TOLERANCE
        if old["figures"].get(key, value) != pytest.approx(value, **tolerance):
            found.append(f"{key} ({old['figures'][key]} to {value})")
    return found


def unversioned_change(name, old, new):
    if old and new["version"] <= old["version"] and (changes := moved(old, new)):
        return f"{name} moved in {', '.join(changes)}. Undo that, or raise its version and run `{RENEW}`."


def outdated(name, old, new):
    outlines = [r and (r["version"], set(r["defaults"]), set(r["figures"])) for r in (old, new)]
    if outlines[0] != outlines[1]:
        return f"{name} is new, or its version, settings or arrays are. Run `{RENEW}`."


def fault(name, old, new):
    return unversioned_change(name, old, new) or outdated(name, old, new)


def renew(path, records):
    """Write the records, unless one has moved under its old version."""
    stored = json.loads(path.read_text()) if path.exists() else {}
    if refusals := [
        text for name, new in records.items() if (text := unversioned_change(name, stored.get(name), new))
    ]:
        sys.exit("\n".join(refusals))
    for name, new in records.items():
        # Figures stay under an unchanged version, lest small moves add up unseen.
        if (old := stored.get(name)) and old["version"] == new["version"]:
            new = new | {
                "figures": {key: old["figures"].get(key, value) for key, value in new["figures"].items()}
            }
        stored[name] = new
    path.write_text(json.dumps({name: stored[name] for name in BUILT_IN if name in stored}, indent=1) + "\n")


def can_run(name):
    if BUILT_IN[name].needs_pixels:
        return find_spec("timm")
    return not name.startswith("avalanche-") or find_spec("avalanche")


@pytest.mark.parametrize("name", BUILT_IN)
def test_results_move_only_with_the_version(name):
    if not can_run(name):
        pytest.skip("its extra is not installed")
    if text := fault(name, json.loads(GOLDEN.read_text()).get(name), record(name)):
        pytest.fail(text)


@pytest.mark.parametrize(
    ("name", "constant", "value"),
    [
        ("plastic-plus", "kenyon.agents.plastic.plus.GATE_GAIN", 2.8),
        ("transformer", "kenyon.baselines.sequence.transformer.LAG_GAIN", 9),
        ("mb-hebbian", "kenyon.agents.mushroom.hebbian._REPLAY_BATCH", 48),
    ],
)
def test_a_slightly_changed_rule_is_caught(monkeypatch, name, constant, value):
    old = record(name)
    monkeypatch.setattr(constant, value)
    assert "raise its version" in fault(name, old, record(name))


def test_a_changed_default_is_renewed_only_under_a_new_version(tmp_path):
    class Wider(load_agent("flymodel")):
        cells: int = 30_000  # the run itself uses fewer

    path, old = tmp_path / "golden.json", record("flymodel")
    renew(path, {"flymodel": old})
    with pytest.raises(SystemExit, match="flymodel moved in cells"):
        renew(path, {"flymodel": record("flymodel", Wider)})
    assert json.loads(path.read_text()) == {"flymodel": old}

    Wider.version += 1
    new = record("flymodel", Wider)
    assert RENEW in fault("flymodel", old, new)
    renew(path, {"flymodel": new})
    assert not fault("flymodel", json.loads(path.read_text())["flymodel"], new)


if __name__ == "__main__":
    renew(GOLDEN, {name: record(name) for name in BUILT_IN if can_run(name)})
