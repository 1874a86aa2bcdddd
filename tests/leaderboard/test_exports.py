import csv
import io
import math
import re
import shutil
import subprocess

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib.transforms import Bbox

from kenyon.agents.registry import BUILT_IN
from kenyon.analysis.suites import standard_streams
from kenyon.leaderboard.ranking import rank
from kenyon.leaderboard.reports.bibliography import bibliography
from kenyon.leaderboard.reports.export import save_board
from kenyon.leaderboard.reports.figures import accuracy_against_memory, new_figure, save_figure
from kenyon.leaderboard.reports.frame import load_entries
from kenyon.leaderboard.reports.tables import save_table, to_csv, to_latex, to_markdown
from kenyon.leaderboard.store import PUBLISHED, read_entries, save_entry


def one_cell(text):
    return pd.DataFrame({"name": [text], "n": [-1.5]})


@pytest.mark.parametrize(
    "text", ["=cmd()", "+SUM(A1)", "-2+3", "@x", " =1", "\t=1", "a;=cmd()", 'a;"=1', "a\n=1"]
)
@pytest.mark.parametrize("delimiter", ",;")
def test_no_csv_cell_starts_a_formula(text, delimiter):
    rows = list(csv.reader(io.StringIO(to_csv(pd.DataFrame({text: [text]}))), delimiter=delimiter))
    assert len(rows) == 2
    assert not any(cell.strip().startswith(tuple("=+-@")) for row in rows for cell in row)


def test_csv_leaves_figures_and_plain_names_alone():
    table = pd.DataFrame({"name": ["mb-replay", "+0.02 ± 0.01"], "n": [-0.123456789, None]})
    assert to_csv(table) == "name,n\nmb-replay,-0.123456789\n+0.02 ± 0.01,\n"


@pytest.mark.parametrize("text", ["<script>x</script>", "a|b", "[x](y)", "*a* _b_ `c`", "r_max", "&lt; \\"])
def test_a_markdown_reader_sees_the_text_and_no_markup(text):
    tokens = MarkdownIt("commonmark").enable("table").parse(to_markdown(one_cell(text)))
    cells = [[(child.type, child.content) for child in t.children] for t in tokens if t.type == "inline"]
    assert cells[2:] == [[("text", text)], [("text", "-1.5")]]


def test_latex_holds_no_command_of_the_entrys():
    row = to_latex(one_cell(r"[\input{x}] 5% a_b & $ ^^5c ≥ 1 ± 2")).splitlines()[4]
    assert row == (
        r"{[}\textbackslash{}input\{x\}{]} 5\% a\_b \& \$ \textasciicircum{}\textasciicircum{}5c "
        r"$\geq$ 1 $\pm$ 2 & -1.5 \\"
    )


def test_a_table_keeps_a_named_index_and_a_dot_in_its_stem(tmp_path):
    save_table(one_cell("a").set_index("name"), tmp_path / "rate-0.1")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["rate-0.1.csv", "rate-0.1.md", "rate-0.1.tex"]
    assert (tmp_path / "rate-0.1.md").read_text() == "| name | n |\n| --- | --- |\n| a | -1.5 |\n"


def test_the_figure_names_its_points_without_overlap_and_saves_three_ways(tmp_path, class_entry):
    names = [r"$\broken{$", "<b>", "close", "closer", "keeps-nothing"]
    sizes = [1000, 10**6, 10**6 + 1, 10**6 + 2, 0]
    figure = accuracy_against_memory([class_entry(n, memory=m) for n, m in zip(names, sizes, strict=True)])
    save_figure(figure, tmp_path / "figure")
    starts = {path.suffix: path.read_bytes()[:4] for path in tmp_path.iterdir()}
    assert starts == {".png": b"\x89PNG", ".svg": b"<?xm", ".pdf": b"%PDF"}
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts if text.get_visible()]
    assert len(boxes) == 5
    assert all(Bbox.count_overlaps(box, boxes) == 1 for box in boxes)


def test_load_entries_gives_a_row_an_entry_and_warns_of_the_refused(tmp_path, class_entry, scene_entry):
    save_entry(
        class_entry("replay", [0.4, 0.5, 0.6, 0.5, 0.5], params={"buffer": 200, "widths": [1, 2]}), tmp_path
    )
    save_entry(scene_entry(scores=[3], ended_by="max_interval"), tmp_path)
    (tmp_path / "broken.json").write_text("{")
    with pytest.warns(UserWarning, match=r"broken\.json"):
        replay, plastic = load_entries(str(tmp_path)).to_dict("records")
    assert (replay["rank"], replay["agent.buffer"], replay["agent.widths"]) == (1, 200, "[1, 2]")
    assert (replay["final_accuracy"], replay["final_accuracy_high"]) == pytest.approx((0.5, 0.5883), abs=1e-4)
    assert (plastic["r_max"], plastic["hit_max_interval"], plastic["rank"]) == (3, True, None)
    assert math.isnan(plastic["r_max_low"])


def test_load_entries_marks_older_versions_and_gives_the_test_sets_size(tmp_path, class_entry):
    for version in (1, 2):
        save_entry(class_entry(agent={"version": version}, size=32), tmp_path)
    rows = load_entries(tmp_path)[["version", "rank", "superseded", "test_size"]].to_dict("list")
    assert rows == {"version": [2, 1], "rank": [1, None], "superseded": [False, True], "test_size": [32, 32]}


def test_a_long_cell_is_not_cut_short():
    assert all("x" * 300 in write(one_cell("x" * 300)) for write in (to_csv, to_latex, to_markdown))


def test_an_empty_folder_gives_an_empty_table(tmp_path):
    assert load_entries(tmp_path)["agent"].empty


@pytest.fixture(scope="module")
def exported(tmp_path_factory, class_entry):
    """Of the published entries, and of one with an awkward name."""
    about = {"display_name": r"100 % {odd} \name_", "reference": r"A & B (2020), {x} \input", "code": "abc"}
    entries = [*read_entries(PUBLISHED)[0], class_entry("mine.py:Odd", env="lab/Odd-v0", agent=about)]
    folder = tmp_path_factory.mktemp("paper")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kenyon.leaderboard.reports.export.save_figure", lambda *_: None)  # which is slow
        patch.setattr("kenyon.leaderboard.reports.export.accuracy_against_memory", lambda _: new_figure()[0])
        save_board(rank(entries), folder, standard_streams())
    return folder


def test_the_tables_and_references_compile_and_fit_a_two_column_page(exported):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on PATH")
    tables = [
        rf"\begin{{table*}}\input{{{path.name}}}\end{{table*}}\clearpage"
        for path in sorted(exported.glob("*.tex"))
    ]
    opening = r"\documentclass[twocolumn]{article}\usepackage{booktabs}\begin{document}"
    closing = (
        r"\nocite{*}\bibliographystyle{plain}\onecolumn\raggedright\bibliography{references}\end{document}"
    )
    (exported / "paper.ltx").write_text("\n".join([opening, *tables, closing]), "utf-8")
    latex = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.ltx"]
    for command in latex, ["bibtex", "paper"], latex:
        done = subprocess.run(command, cwd=exported, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0 and not re.search("Overfull|too large|Warning--", done.stdout), (
            done.stdout
        )
    cited = (exported / "paper.bbl").read_text("utf-8")
    assert (
        len(tables) > 15
        and "hayes2020slda" in cited
        and "krizhevsky2009cifar" in cited
        and r"A \& B" in cited
    )
    assert "wah2011cub" not in cited


def test_methods_go_down_and_benchmarks_across_with_the_best_in_bold(tmp_path, class_entry):
    entries = [
        class_entry(name, [score] * 5, env=env, params=params, agent={"display_name": name.title()})
        for name, env, score, params in [
            ("ann", "lab/One-v0", 0.7, {}),
            ("ann", "lab/One-v0", 0.4, {"size": 1}),
            ("bob", "lab/One-v0", 0.6, {}),
            ("bob", "lab/Two-v0", 0.9, {}),
        ]
    ]
    save_board(rank(entries), tmp_path)
    assert (tmp_path / "methods_classes-protocol-1.md").read_text("utf-8").splitlines()[:4] == [
        "| Method | One (%) | Two (%) |",
        "| --- | --- | --- |",
        "| Ann | **70.0 ± 0.9** | – |",
        "| Bob | 60.0 ± 1.0 | **90.0 ± 0.6** |",
    ]
    assert (tmp_path / "One-v0_classes-protocol-1.pdf").exists()


def test_every_built_in_method_with_a_paper_has_a_record(class_entry):
    for name in BUILT_IN.keys() - {"finetune", "window", "memoryless"}:
        assert bibliography([class_entry(name, env="lab/Any-v0")]).count("@") > 1, name
