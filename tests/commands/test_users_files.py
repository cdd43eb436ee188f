"""Files that are somebody's stay as they are, text stays text, and a campaign vouches only for what it tested."""

import os
import subprocess
import sys

import pytest
import tomlkit

import harness
from harness.campaign import subject
from harness.campaign.store import Store
from harness.commands import promote
from harness.core.output import OutFolder
from harness.core.settings import Flags
from harness.plugin import check_with
from harness.repro.script import repro_source, torch_test, without_driver, without_the_way_to_siblings
from harness.sandbox.sandbox import Sandbox
from suites.support import command, regression


def test_an_edited_file_is_kept_and_our_own_is_replaced(tmp_path):
    assert OutFolder(tmp_path).write("a/issue.md", "first") == OutFolder(tmp_path).write("a/issue.md", "second")
    (tmp_path / "a" / "issue.md").write_text("edited")
    for text in ("third", "fourth"):
        assert OutFolder(tmp_path).write("a/issue.md", text).name == "issue.2.md"
    assert {each.read_text() for each in (tmp_path / "a").iterdir()} == {"edited", "fourth"}
    OutFolder(tmp_path).remove_ours_in("a")
    assert [each.read_text() for each in (tmp_path / "a").iterdir()] == ["edited"]


def test_a_baseline_of_a_later_format_is_not_replaced(tmp_path):
    (tmp_path / "verdicts.json").write_text('{"format": 2}')
    done = command("diff", "--save", tmp_path, regression("one_region"))
    assert (done.returncode, (tmp_path / "verdicts.json").read_text()) == (2, '{"format": 2}')


def test_findings_whose_campaign_is_gone_are_not_written_over(tmp_path):
    (tmp_path / "findings" / "a").mkdir(parents=True)
    (tmp_path / "findings" / "a" / "finding.json").write_text("{}")
    with pytest.raises(harness.UsageError, match=r"no campaign\.json"):
        Store(tmp_path).load()


@pytest.mark.parametrize(
    "text",
    [
        "",
        '# Ours\r\n[tool.regional-harness]\r\nknown = [{name = "a"}]  # inline\r\n',
        '[tool]\nregional-harness = {known = [{name = "a"}]}\n',
        "[tool]\nregional-harness = {format = 1}\n",
        'tool.regional-harness.format = 1\n[project]\nname = "x"\n',
        '[tool.ruff]\nx = 1\n[[tool.regional-harness.known]]\nname = "a"\n[project]\nname = "x"\n[tool.mypy]\ny = 2',
    ],
)
def test_a_known_finding_is_added_however_the_file_is_written(text):
    document, entry = tomlkit.parse(text), {"name": "new", "match": [{"checks": ["values"]}]}
    expected = document.unwrap()
    expected.setdefault("tool", {}).setdefault("regional-harness", {}).setdefault("known", []).append(entry)
    promote._append(document, ["tool", "regional-harness", "known"], entry)
    assert tomlkit.parse(tomlkit.dumps(document)).unwrap() == expected
    assert ("# inline" in text) == ("# inline" in tomlkit.dumps(document))


@pytest.fixture(scope="module")
def report():
    return harness.check_case(regression("two_configs"), depth="partition")


def test_a_test_for_torchs_suite_keeps_the_cases_strings(report):
    text = '"""a\n\n\n\nimport torch\n  b"""'
    method = torch_test("it", f"{report.source}\nTEXT = {text}\n", report.findings[0], report.verdict)
    assert text in method and compile(f"class Tests:\n{method}", "tests.py", "exec")


def test_a_promoted_repro_does_not_point_to_the_folder_that_it_came_from(report, tmp_path):
    (tmp_path / "helper.py").write_text("")
    repro = repro_source(f"import helper\n{report.source}", report.findings[0], report.verdict, tmp_path)
    case, folder = without_the_way_to_siblings(without_driver(repro))
    assert folder == tmp_path and str(tmp_path) not in case and "import helper" in case


def test_a_campaign_notices_an_edit_of_what_its_pass_imports_later_or_of_torch(tmp_path, monkeypatch):
    (tmp_path / "my_pass.py").write_text("def run(gm, inputs):\n    import my_helper\n")
    (tmp_path / "my_helper.py").write_text("A = 1\n")
    monkeypatch.chdir(tmp_path)
    with Sandbox() as sandbox:
        (before,) = sandbox.run("harness.campaign.subject:digests_of", Flags("my_pass:run"))
        (tmp_path / "my_helper.py").write_text("A = 2\n")
        sandbox.restart()
        (after,) = sandbox.run("harness.campaign.subject:digests_of", Flags("my_pass:run"))
    assert [name for name in before if before[name] != after[name]] == ["--pass my_pass:run"]
    monkeypatch.setattr("torch.__file__", str(tmp_path / "__init__.py"))
    (edited,) = subject.digests_of(Flags())
    (tmp_path / "my_helper.py").write_text("A = 3\n")
    assert edited != next(subject.digests_of(Flags()))


def test_too_many_programs_for_diff_are_refused_at_once(tmp_path):
    done = command("diff", "--save", tmp_path, "--seed", 0, "--programs", 10**9)
    assert done.returncode == 2 and "at most --programs" in done.stderr


def test_the_fixture_does_not_drop_ranks_for_a_model():
    with pytest.raises(harness.UsageError, match="--ranks 2 cannot apply to a model"):
        check_with(Flags(ranks="2"), abs, 1)


def test_a_projects_own_plugin_named_like_our_package_is_loaded(pytester):
    pytester.mkpydir("harness").joinpath("plugin.py").write_text("import pytest\n@pytest.fixture\ndef ours(): ...")
    pytester.makeconftest('pytest_plugins = ["harness.plugin"]')
    pytester.makepyfile("def test_it(ours): ...")
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


STRICTNESS = """
import os, torch, harness

def strictness(gm, example_inputs):
    print("strict:", torch._functorch.config.error_on_custom_op_aliasing, os.getenv("CI"))
    return gm

harness.check(torch.sin, torch.ones(2), compiler=strictness, depth="partition", entry="make_fx")
print("afterwards:", torch._functorch.config.error_on_custom_op_aliasing, os.getenv("CI"))
"""


@pytest.mark.slow
def test_a_check_in_ci_is_no_stricter_than_a_workers():
    done = subprocess.run(
        [sys.executable, "-c", STRICTNESS], env={**os.environ, "CI": "1"}, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == ["strict: False None", "afterwards: True 1"], done.stderr


@pytest.mark.nightly
def test_an_environment_of_diff_needs_no_numpy(tmp_path):
    (tmp_path / "hidden" / "numpy").mkdir(parents=True)
    (tmp_path / "hidden" / "numpy" / "__init__.py").write_text("raise ModuleNotFoundError('no numpy', name='numpy')")
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{tmp_path / "hidden"}" exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    cases = [regression(name) for name in ("one_region", "two_configs")]
    done = command("diff", "--save", tmp_path / "saved", python, *cases, "--seed", 0, "--programs", 2)
    assert done.returncode == 0 and "Saved 4 verdicts" in done.stdout, done.stderr
