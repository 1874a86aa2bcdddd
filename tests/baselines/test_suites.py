import itertools
from collections import Counter

import pytest

import kenyon
from kenyon.agents.registry import load_agent
from kenyon.analysis.suites import named_suites, report_of
from kenyon.evaluation.suite import read_suite

DIGITS = "kenyon/SplitDigits-v0"


def test_tuning_stays_on_validation_and_its_grids_hold_the_defaults():
    pytest.importorskip("avalanche")
    candidates = Counter()
    for run in read_suite(named_suites()["classes-tuning"]).run:
        assert run.env_set == {"split": "validation"}
        for agent in run.agent:
            defaults = load_agent(agent).defaults()
            for values in itertools.product(*run.grid.values()):
                tried = dict(zip(run.grid, values, strict=True))
                candidates[agent, all(defaults[name] == value for name, value in tried.items())] += 1
    for agent, _ in list(candidates):
        assert (candidates[agent, True], candidates[agent, False]) == (1, 2 if agent == "ncm" else 5)


def test_the_report_leaves_out_variants_that_other_suites_publish(tmp_path):
    runs = [
        ("ncm", {"features": "raw"}),
        ("ncm", {}),
        ("finetune", {"restrict_loss": True}),
        ("finetune", {}),
    ]
    entries = [kenyon.evaluate(DIGITS, agent, seeds=1, agent_params=settings) for agent, settings in runs]
    report_of("classes")(entries, tmp_path)
    table = (tmp_path / "digits.md").read_text()
    assert (table.count("| ncm |"), table.count("| finetune |"), table.count("restrict_loss=true")) == (
        1,
        2,
        1,
    )
    assert f"{entries[1].score.mean:.3f}" in table
    assert "raw" not in table
    assert (tmp_path / "digits-memory.png").exists()


def test_the_tuning_report_puts_the_best_candidate_first(tmp_path):
    entries = [
        kenyon.evaluate(DIGITS, "replay", 1, {"epochs": epochs}, {"split": "validation"})
        for epochs in (1, 10)
    ]
    report_of("classes-tuning")([*entries, kenyon.evaluate(DIGITS, "ncm", seeds=1)], tmp_path)
    rows = (tmp_path / "candidates.md").read_text().splitlines()[2:]
    assert [row.split(" | ")[1] for row in rows] == ["epochs=10", "epochs=1"]
