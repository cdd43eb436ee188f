"""`regional-harness diff`. The second torch is this one with a switch that makes a case behave otherwise."""

import json
import os
import sys

import pytest

from suites.support import command, command_json, regression

pytestmark = pytest.mark.slow

GOOD = (regression("one_region")).read_text()
CONFIGS = (regression("two_configs")).read_text()
CASES = {
    "fixed": CONFIGS.replace("casts=True", "casts=not SWITCH"),
    "broke": CONFIGS.replace("casts=True", "casts=SWITCH"),
    "moved": GOOD.replace("y + 1", "y + 1 if SWITCH else a * y"),
    "hidden": CONFIGS.replace('"compile_with_inductor"', '"other" if SWITCH else "compile_with_inductor"'),
}
NAMES = [f"{name}.py" for name in CASES]
CHANGES = {"fixed": ["fixed.py"], "broke": ["broke.py"], "moved": ["moved.py", "hidden.py"], "hidden": ["hidden.py"]}


@pytest.fixture
def folder(tmp_path):
    for name, source in CASES.items():
        (tmp_path / f"{name}.py").write_text(f"import os\nSWITCH = 'SWITCH' in os.environ\n{source}")
    return tmp_path


def changes_in(result):
    return {change: [each["case"] for each in result[change]] for change in CHANGES}


def test_two_environments(folder):
    other = folder / "python"
    other.write_text(f'#!/bin/sh\nSWITCH=1 exec "{sys.executable}" "$@"\n')
    other.chmod(0o755)
    code, result = command_json("diff", sys.executable, other, "--depth", "partition", *NAMES, cwd=folder)
    assert (code, changes_in(result)) == (1, CHANGES)


@pytest.mark.nightly
def test_a_record_stands_for_the_old_environment(folder):
    generated = ["--seed", 0, "--programs", 2]
    saved = command("diff", "--save", "old", *NAMES, *generated, "--depth", "partition", cwd=folder)
    assert saved.returncode == 0 and "Saved 6 verdicts" in saved.stdout, saved.stderr
    assert json.loads((folder / "old" / "verdicts.json").read_text())["format"] == 1

    switched = {**os.environ, "SWITCH": "1"}
    code, result = command_json("diff", "--against", "old", "--out", "page", cwd=folder, env=switched)
    assert (code, result["programs"], changes_in(result)) == (1, 6, CHANGES)
    page = (folder / "page" / "report.html").read_text()
    assert all(f"<td>{change}<" in page for change in CHANGES) and os.path.exists(folder / result["broke"][0]["repro"])

    (folder / "new.py").write_text(GOOD)
    done = command("diff", "--against", "old", "./broke.py", "new.py", cwd=folder)
    assert done.returncode == 2 and "new.py: No verdict on it is recorded" in done.stderr
    assert "1 program: 0 fixed, 0 broke, 0 moved" in done.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [(["fixed.py", "broke.py"], "takes two environments"), (["--against", "absent"], "Write one with `diff --save`")],
)
def test_a_wrong_call_names_its_cause(folder, words, message):
    done = command("diff", *words, cwd=folder)
    assert done.returncode == 2 and message in done.stderr
