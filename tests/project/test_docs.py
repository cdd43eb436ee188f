"""Every example in the docs is run. Blocks marked `text` are output or syntax, and `console` ones set up or test.

Blocks marked `py` are pasted into a copy of the package.
"""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.cli import parser
from harness.known import lists
from harness.known.page import bug_page
from suites.support import ROOT, command, command_json, regression

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BUG_PAGE = bug_page(list(lists.builtin().bugs))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def having(language):
    return pytest.mark.parametrize(
        "page", [each for each in PAGES if blocks(each, language)], ids=lambda page: page.stem
    )


@pytest.mark.slow
@having("python")
def test_python_examples(page, tmp_path):
    """A page's examples run in order, as one test module. Its last test shows that none ended the module early."""
    examples = blocks(page, "python")
    if page.stem == "torchtitan" and not importlib.util.find_spec("torchtitan"):
        pytest.skip("needs torchtitan")
    counted = [f"{example}\nFINISHED.append({number})" for number, example in enumerate(examples)]
    last = f"def test_every_example_ran(): assert FINISHED == {list(range(len(examples)))}"
    (tmp_path / "test_page.py").write_text("\n\n".join(["FINISHED = []", *counted, last]))
    words = [sys.executable, "-m", "pytest", "-q", "test_page.py"]
    done = subprocess.run(
        words, cwd=tmp_path, env={**os.environ, "EXPECTTEST_ACCEPT": "1"}, capture_output=True, text=True, check=False
    )
    tests = len(re.findall(r"^def test_", "".join(examples), re.MULTILINE)) + 1
    assert done.returncode == 0 and f"{tests} passed" in done.stdout, done.stdout


def pasted(heading):
    section = (ROOT / "docs" / "developing.md").read_text(encoding="utf-8").partition(f"## {heading}\n")[2]
    return re.search(r"^```py\n(.*?)^```$", section, re.DOTALL | re.MULTILINE)[1]


@pytest.fixture
def project(tmp_path):
    """A copy of the package, to paste into."""
    shutil.copytree(ROOT / "harness", tmp_path / "harness", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    return tmp_path


def test_the_op_row_works_where_it_is_pasted(project):
    table = project / "harness" / "generate" / "ops.py"
    table.write_text(
        re.sub(r"^OPS\b.*\[\n", lambda start: start[0] + pasted("Add an op"), table.read_text(), flags=re.M)
    )
    script = "from harness.generate.ops import OPS; print(OPS[0].name)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=project, text=True) == "softmin\n"


@pytest.mark.nightly
def test_a_rule_and_an_entry_point_are_one_file_each(project):
    (project / "harness" / "checks" / "size.py").write_text(pasted("Add a rule"))
    (project / "harness" / "run" / "entries" / "fullgraph.py").write_text(pasted("Add an entry point"))
    case = (regression("one_region")).read_text()
    (project / "case.py").write_text(case.replace("a * y + 1", "a * y" + " + 1" * 100))
    options = ["--entry", "fullgraph", "--depth", "partition", "--out", "out"]
    assert command("check", regression("one_region"), *options, cwd=project).returncode == 0
    (finding,) = command_json("check", "case.py", *options, cwd=project)[1]["findings"]
    assert (finding["check"], finding["kind"], finding["stage"]) == ("size", "too large", "pass")
    repro = subprocess.run([sys.executable, finding["repro"]], capture_output=True, text=True, check=False)
    assert "expected at most 100 ops in a region" in repro.stderr
    assert "fullgraph=True" in Path(finding["repro"]).read_text()


@pytest.mark.nightly
@having("sh")
def test_shell_examples(page, tmp_path):
    """They run in a scratch project. A line ends with `# exits 1` where it finds something."""
    (tmp_path / "suites" / "regressions").mkdir(parents=True)
    for case in (ROOT / "suites" / "regressions").glob("*.py"):
        (tmp_path / "suites" / "regressions" / case.name).symlink_to(case)
    (tmp_path / "tools").symlink_to(ROOT / "tools")
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *words = shlex.split(line, comments=True)
        start = {"regional-harness": [sys.executable, "-m", "harness"], "python": [sys.executable]}[program]
        done = subprocess.run([*start, *words], cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == line.endswith("# exits 1") and "Traceback" not in done.stderr, (line, done.stderr)


@having("console")
def test_long_commands_parse_and_name_files_that_exist(page):
    for line in "".join(blocks(page, "console")).splitlines():
        words = shlex.split(line.removeprefix("$ ").removeprefix("./run "), comments=True)
        if words[0] == "regional-harness":
            assert parser().parse_args(words[1:]).command == words[1]
        assert [
            word
            for word in words
            if word.startswith(("tools/", "examples/", "suites/", "tests/")) and not (ROOT / word).exists()
        ] == []


@having("toml")
def test_toml_examples(page, tmp_path):
    (tmp_path / "pyproject.toml").write_text("".join(blocks(page, "toml")))
    assert lists.everything(tmp_path) != lists.builtin()


def test_the_readme_shows_the_example_that_it_runs():
    assert blocks(ROOT / "README.md", "python") == [(ROOT / "examples" / "check_a_model.py").read_text()]


def test_links_lead_somewhere():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_page_of_bugs_is_current():
    assert (ROOT / "docs" / "torch-bugs.md").read_text(encoding="utf-8") == BUG_PAGE, "Run python tools/bug_page.py"


def test_the_readme_counts_causes_as_the_page_of_bugs_does():
    rows = re.findall(r"^\| .* \| (\d+) \| (\d+) \|$", BUG_PAGE, re.MULTILINE)
    causes = [int(count) for count, _ in rows]
    silent_with_a_mark = int(rows[0][1])
    bullet = re.search(r"- It knows .*?\n- ", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)[0]
    counts = [int(each) for each in re.findall(r"(?<![\d.])\d+(?![\d.])", bullet)]
    assert counts == [sum(causes), causes[0], silent_with_a_mark, *causes[1:]]
