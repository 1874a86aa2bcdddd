import json

import numpy as np
import pandas as pd
import pytest

from kenyon import Classifier, UserError
from kenyon.cli import main
from kenyon.data import DEFAULT_TEXT_BACKBONE

INTENTS = {
    "card": ["I lost my card", "My card was stolen", "Please block my card", "Where is my new card?"],
    "weather": ["Will it rain today?", "Is it sunny outside?", "How cold is it?", "Any snow tomorrow?"],
    "music": ["Play some jazz", "Next song please", "Put on the Beatles", "Turn the music up"],
}
ASKED = {
    "card": "Someone took my credit card",
    "weather": "Do I need an umbrella?",
    "music": "Play a rock song",
}


@pytest.fixture(scope="module")
def model(real_data):
    pytest.importorskip("sentence_transformers")
    try:
        return Classifier().fit(INTENTS["card"] + INTENTS["weather"], np.repeat(["card", "weather"], 4))
    except UserError as cause:
        if "Hugging Face" not in str(cause):
            raise
        pytest.skip(str(cause))


def test_a_model_from_python_learns_an_intent_from_a_table(model, tmp_path, capsys):
    model.save(file := tmp_path / "intents.safetensors")
    table = pd.DataFrame({"Text": INTENTS["music"] * 2, "Intent": "music"})
    table.assign(split=["train"] * 7 + ["test"]).to_csv(tmp_path / "more.csv")
    for words in (
        ["learn", file, tmp_path / "more.csv", "--env-set", "label_column=intent"],
        ["predict", file, *ASKED.values(), "--json"],
    ):
        with pytest.raises(SystemExit, match="0"):
            main([str(word) for word in words])
    learned, *_, answers = capsys.readouterr().out.splitlines()
    assert "Learned 4 sample(s), and passed over 3" in learned and model.backbone_ == DEFAULT_TEXT_BACKBONE
    assert {row["label"]: row["text"] for row in json.loads(answers)} == ASKED


@pytest.mark.parametrize(
    ("x", "cause"), [(["hello", " "], "1 is empty"), (["hello", None], "1 is a NoneType")]
)
def test_what_is_no_text_is_named(x, cause, model):
    with pytest.raises(UserError, match=cause):
        model.predict(x)
