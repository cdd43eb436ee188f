"""The main job keeps to Hypothesis's conventions and to expecttest's."""

import os
import re
import shutil
import sys

import pytest

from suites import small_graphs
from suites.support import ROOT, run_patiently

# It draws programs as the suite does, and runs none.
PROPERTY = """
import hashlib, os
from suites import generated

generated.Runner.checked = lambda runner, program, tally: generated.Checked(program, None, None)
generated.Checked.holds = lambda *rules: None

@generated.for_programs(10)
def test_it(checked):
    digest = hashlib.sha256(checked.program.source.encode()).hexdigest()
    print("drawn", digest)
    assert digest != os.environ.get("FAILING")
"""


@pytest.fixture
def clone(tmp_path):
    for name in ("suites", "golden"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("conftest.py", "pyproject.toml", "pytest_regional_harness.py"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "harness").symlink_to(ROOT / "harness")
    return tmp_path


def pytest_in(clone, *words, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    return run_patiently([sys.executable, "-m", "pytest", *words], cwd=clone, env={**environment, **variables})


@pytest.mark.nightly
def test_seeds_profiles_and_the_example_database(clone):
    def drawn(*words, **variables):
        done = pytest_in(clone, "suites/test_it.py", "-s", *words, **variables)
        assert done.returncode == bool(variables), done.stdout
        return re.findall(r"drawn (\w{64})", done.stdout)

    (clone / "suites" / "test_it.py").write_text(PROPERTY)
    usual, seeded = drawn(), drawn("--hypothesis-seed", 1)
    assert len(usual) == 10 and usual == drawn()
    assert set(usual[1:]).isdisjoint(seeded[1:])  # the first is always the simplest
    assert len(drawn("--hypothesis-profile", "quick")) == 2
    drawn("--hypothesis-seed", 1, FAILING=seeded[5])
    assert drawn("--hypothesis-seed", 2, FAILING=seeded[5])[0] == seeded[5]


@pytest.mark.slow
def test_statistics_show_the_features_reached(clone):
    words = ["suites/test_generated.py", "-k", "under_nested_marks_each", "--hypothesis-profile", "quick"]
    assert "100.00%, feature mark" in pytest_in(clone, *words, "--hypothesis-show-statistics").stdout


@pytest.mark.slow
def test_accepting_under_xdist_rewrites_damaged_goldens_byte_for_byte(clone):
    damages = {
        "regressions/one_region.txt": lambda text: b"",
        "regressions/two_configs.txt": lambda text: text[:99] + b"\xff\xfe",
        "hop_meeting/side_branch.txt": lambda text: text.replace(b"sin", b"cos").replace(b"\n", b"\r\n"),
    }
    for name, damage in damages.items():
        (clone / "golden" / name).write_bytes(damage((ROOT / "golden" / name).read_bytes()))
    words = ["suites/test_goldens.py", "-n", 2, "-k", "one_region or two_configs or side_branch"]
    assert "3 failed" in pytest_in(clone, *words).stdout
    assert pytest_in(clone, *words, EXPECTTEST_ACCEPT="1").returncode == 0
    for name in damages:
        assert (clone / "golden" / name).read_bytes() == (ROOT / "golden" / name).read_bytes()


def test_the_small_graphs_are_all_there_and_all_different():
    plain = [graph for graph in small_graphs.all_of_size(3) if not re.search(r"=(t|sort|\w+_)\(", str(graph))]
    assert len(plain) == 2**3 * (3**3 - 1) // 2
    assert len(set(map(str, small_graphs.all_of_size(3)))) == len(list(small_graphs.all_of_size(3))) == 988
