"""The manual's commands and suite files, followed as a reader would."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_from_an_empty_file_to_a_verified_entry(kenyon):
    Path("means.py").write_text(blocks("tutorial.md", "python")[0])
    Path("mine.toml").write_text(blocks("tutorial.md", "toml")[0])
    printed = []
    for line in "".join(blocks("tutorial.md", "sh")).splitlines():
        words = [next(Path().glob(word)) if "*" in word else word for word in shlex.split(line)[1:]]
        status, out, err = kenyon(*words)
        assert status == 0, err
        printed.append(out)
    assert printed[0] == blocks("tutorial.md", "text")[0] and printed[-1].startswith("Verified")


def test_the_example_suite_makes_four_entries(kenyon):
    Path("example.toml").write_text(blocks("suites.md", "toml")[0])
    assert kenyon("suite", "example.toml", "--no-report")[0] == 0
    assert len(list(Path("results/example").glob("*.json"))) == 4
