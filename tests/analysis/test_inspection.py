import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import kenyon
from kenyon.analysis.inspection import figures, record, trained_network
from kenyon.cli import main
from kenyon.leaderboard.store import read_entry

STORED = Path(__file__).parents[1] / "leaderboard" / "format-1"
(ENTRY,) = STORED.glob("Scene*.json")


def inspect(*words):
    with pytest.raises(SystemExit) as stop:
        main(["inspect", *map(str, words)])
    return stop.value.code


def test_the_recording_is_of_the_trained_network_and_its_traces_follow_the_rule():
    entry = read_entry(ENTRY)
    recording = record(*trained_network(entry, STORED, 1, None))
    assert recording.stream.interval == entry.score.values[1]
    scored = recording.labels >= 0
    assert ((recording.familiarity > 0.5) == recording.labels)[scored].mean() >= 0.95
    for layer in recording.layers:
        trace, decay = 0, layer.layer.decay.item()
        for h, x in zip(layer.activity[:9], layer.inputs.numpy(), strict=False):
            trace = decay * trace + np.outer(h, x)
        np.testing.assert_allclose(layer.trace_at(9).detach(), trace, atol=1e-4)


def test_the_command_saves_its_pictures(tmp_path):
    assert inspect(ENTRY, "--out", tmp_path) == 0
    for name in "activity", "weights", "plasticity":
        assert np.asarray(Image.open(tmp_path / f"{name}.png")).std() > 10


@pytest.mark.parametrize(
    ("agent", "settings"), [("plastic-plus", {}), ("hebbff", {}), ("plastic", {"network": "Stack-Dyn(A)"})]
)
def test_any_plastic_network_is_drawn(tmp_path, agent, settings):
    entry = kenyon.evaluate(
        "Familiarity-v0", agent, 1, settings | {"size": 6}, {"budget": 2000}, out=tmp_path
    )
    recording = record(*trained_network(entry, tmp_path, None, None))
    weights = figures(recording)["weights"].axes[0].images[0].get_array()
    np.testing.assert_array_equal(weights, recording.layers[0].layer.weight.detach())


def test_mistakes_are_named(tmp_path, capsys):
    def refusal(*words):
        assert inspect(*words) == 2
        return capsys.readouterr().err

    alone = Path(shutil.copy(ENTRY, tmp_path))
    assert "no seed 7" in refusal(ENTRY, "--seed", 7)
    assert "is not one" in refusal(next(STORED.glob("Split*.json")))
    assert "no weights" in refusal(alone)
    weights = read_entry(ENTRY).runs[0].weights
    (tmp_path / weights).write_bytes((STORED / weights).read_bytes()[:500])
    assert "not a whole safetensors" in refusal(alone)
    text = json.loads(alone.read_text())
    text["agent"]["name"] = "theirs.py:Agent"
    alone.write_text(json.dumps(text))
    assert "runs no code" in refusal(alone)
