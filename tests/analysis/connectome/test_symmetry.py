import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from scipy import stats
from typer.testing import CliRunner

from kenyon.analysis.connectome import statistics
from kenyon.analysis.connectome.compartments import COMPARTMENTS
from kenyon.analysis.connectome.report import ConnectomeReport
from kenyon.analysis.connectome.symmetry import Loop, every_compartment, symmetry_of
from kenyon.cli.connectome import connectome
from kenyon.data.connectome.load import load_connectome
from kenyon.data.connectome.tables import mushroom_body
from kenyon.data.errors import UserError
from kenyon.leaderboard.reports.tables import to_markdown


def command(*arguments):
    app = typer.Typer()
    app.command()(connectome)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.mark.parametrize("seed", range(5))
def test_correlations_equal_scipys(seed):
    rng = np.random.default_rng(seed)
    subtypes = rng.integers(3, size=60)
    forward, back = rng.poisson(5 + subtypes, (2, 60)), rng.poisson(1 + subtypes, (3, 60))
    result = symmetry_of(Loop(forward, back, subtypes))
    assert result.pairs == pytest.approx([stats.pearsonr(a, b)[0] for a in forward for b in back])
    means = pd.DataFrame({"forward": forward.mean(0), "back": back.mean(0)})
    assert result.r == pytest.approx(means.corr().iloc[0, 1])
    within = means - means.groupby(subtypes).transform("mean")
    assert result.r_within_subtype == pytest.approx(within.corr().iloc[0, 1])
    assert result.ci95 == pytest.approx(stats.pearsonr(*means.T.to_numpy()).confidence_interval(), abs=0.1)
    assert result.null_sd == pytest.approx(1 / np.sqrt(59), rel=0.1)  # exact for any permutation null


def test_p_is_near_the_exact_one_even_with_ties():
    a, b = np.array([0, 0, 1, 2, 2, 5]), np.array([0, 1, 0, 1, 1, 1])
    exact = np.mean([a @ order >= a @ b for order in itertools.permutations(b)])
    orders = statistics.shuffles(np.zeros(6), np.random.default_rng(0))
    assert statistics.null_of(a, b, orders).p == pytest.approx(exact, abs=0.04)


def test_only_the_subtype_null_sees_through_anatomy():
    rng, subtypes = np.random.default_rng(0), np.arange(90) % 3
    loops = [Loop(*rng.poisson(2 + 4 * subtypes, (2, 1, 90)), subtypes) for _ in range(40)]
    results = [symmetry_of(loop) for loop in loops]
    assert all(result.p == 1 / 1001 for result in results)
    assert stats.kstest([result.subtype_p for result in results], "uniform").pvalue > 0.01


@pytest.mark.parametrize("shared", [False, True])
def test_the_mismatched_control_finds_what_compartments_share(shared):
    rng, cells = np.random.default_rng(0), np.arange(4, 304)
    instances = ["MBON07(a1)_R", "PAM11(a1)_R", "MBON14(a3)_R", "PPL106(a3)_R"] + ["KCab-c_R"] * len(cells)
    neurons = pd.DataFrame({"bodyId": range(304), "type": instances, "instance": instances})
    sizes, blocks = rng.uniform(1, 30, (2, len(cells))), []
    for output, size in [(0, sizes[0]), (2, sizes[0 if shared else 1])]:
        for pre, post in [(cells, output), (output + 1, cells)]:
            blocks.append(pd.DataFrame({"bodyId_pre": pre, "bodyId_post": post, "weight": rng.poisson(size)}))
    alpha1, _ = every_compartment(mushroom_body(neurons, pd.concat(blocks), "toy"))
    assert alpha1.symmetry.r_within_subtype > 0.7
    assert alpha1.r_mismatched == pytest.approx(alpha1.symmetry.r_within_subtype * shared, abs=0.15)
    assert alpha1.p_holm == pytest.approx(2 / 1001)


def test_holm_on_a_worked_example():
    assert statistics.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert statistics.holm([0.9, 0.6]) == [1, 1]


@pytest.fixture
def toy(tmp_path):
    """Four α/β cells, of which the last is unconnected, and one γ cell. One PAM11 reaches no KC."""
    instances = ["KCab-c_R"] * 4 + ["KCg-m_R", "MBON07(a1)_R", "PAM11(a1)_R", "PAM11(a1)_R", "PAM11(a1)_L"]
    types = pd.Series(instances).str.extract(r"([^(_]*)")[0]
    neurons = pd.DataFrame({"bodyId": range(9), "type": types, "instance": instances})
    neurons.to_csv(tmp_path / "traced-neurons.csv", index=False)
    rows = "bodyId_pre,bodyId_post,weight 0,5,3 1,5,2 2,5,1 6,0,1 6,1,1 8,3,9 5,7,4"
    (tmp_path / "traced-total-connections.csv").write_text(rows.replace(" ", "\n"))
    return tmp_path


def test_a_worked_example(toy):
    report = json.loads(command("--data", toy, "--json"), parse_constant=pytest.fail)
    assert (report["all"]["n"], report["alpha1"]["n"]) == (5, 4)
    assert report["alpha1"]["r"] == pytest.approx(2 / np.sqrt(5))  # (3, 2, 1, 0) against (1, 1, 0, 0)
    assert report["alpha1"]["pairs"] == [pytest.approx(2 / np.sqrt(5)), None]
    assert report["mbon07_to_pam11"] == [[0, 4]]
    assert [part["name"] for part in report["compartments"]] == ["α1"]
    assert str(toy) not in json.dumps(report)


def test_tables_and_figures_are_written(toy):
    out = toy / "les résultats"
    assert "0.8944" in command("--data", toy, "--out", out)
    assert "0.8944" in (out / "alpha1.md").read_text(encoding="utf-8")
    assert "no threshold" in (out / "report.txt").read_text(encoding="utf-8")
    assert sorted(path.name for path in out.glob("*.png")) == ["alpha1.png", "compartments.png"]


def test_mistakes_are_explained(toy):
    with pytest.raises(UserError, match="two sources"):
        command("--data", toy, "--neuprint")
    with pytest.raises(UserError, match="need --neuprint"):
        command("--data", toy, "--dataset", "other")
    (toy / "traced-total-connections.csv").write_text("bodyId_pre,bodyId_post,weight\n0,5,3")
    with pytest.raises(UserError, match="nothing to correlate"):
        command("--data", toy, "--out", toy / "out")
    assert not (toy / "out").exists()


@pytest.fixture(scope="module")
def hemibrain(real_data):
    return ConnectomeReport(load_connectome(real_data / "hemibrain"))


@pytest.mark.parametrize(
    ("cells", "n", "r", "pairs", "null_sd"),
    [("all", 1919, 0.7574, (0.252, 0.500), 0.023), ("alpha1", 885, 0.4507, (0.007, 0.264), 0.035)],
)
def test_the_hemibrain_gives_the_independently_computed_values(hemibrain, cells, n, r, pairs, null_sd):
    result = json.loads(hemibrain.as_json())[cells]
    assert (result["n"], round(result["r"], 4), len(result["pairs"])) == (n, r, 14)
    assert (min(result["pairs"]), max(result["pairs"])) == pytest.approx(pairs, abs=5e-4)
    assert result["null_sd"] == pytest.approx(null_sd, abs=0.002)
    assert result["p"] < 0.001


def test_the_hemibrains_subtype_null_and_compartments(hemibrain):
    alpha1 = hemibrain.results["alpha1"]
    assert (alpha1.subtype_null_mean, alpha1.subtype_null_sd) == pytest.approx((0.315, 0.023), abs=0.003)
    assert hemibrain.compartments[0].symmetry == alpha1
    assert len(hemibrain.compartments) == 15
    assert "14 beat the paper's null and 15 the within-subtype" in hemibrain.verdict()


def test_the_manuals_tables_are_current(hemibrain):
    folder = Path(__file__).parents[3] / "docs" / "results" / "hemibrain"
    tables = {
        "alpha1": hemibrain.means_table,
        "pairs": hemibrain.pairs_table,
        "compartments": hemibrain.compartments_table,
    }
    for name, table in tables.items():
        assert (folder / f"{name}.md").read_text(encoding="utf-8") == to_markdown(table())


@pytest.mark.parametrize("part", COMPARTMENTS, ids=lambda part: ascii(part.name))
def test_each_compartments_cells_carry_its_name_in_the_hemibrain(hemibrain, part):
    tables = hemibrain.connectome
    cells = part.outputs(tables).append(part.dopamine(tables))
    name = part.name.translate(str.maketrans("αβγ′", "aBy'"))
    assert tables.neurons["instance"][cells].str.contains(rf"\([^<>)]*{name}").all()
