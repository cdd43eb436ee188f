"""Commit 4b9df13 is released. Programs written against it keep working, and what it stored keeps opening.

These tests use only what its README and docs showed. They stay for good.
"""

import importlib
import inspect
import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import harness

ROOT = Path(__file__).resolve().parents[2]
STORED = Path(__file__).with_name("format-1")
CASE = STORED / "promoted_case.py"
FAULTY = ["--pass", "tests.faults:takes_false_for_no_mark", "--depth", "partition"]
CAMPAIGN = [*FAULTY, "--entry", "make_fx", "--workers", 1, "--max-ops", 12]


def command(*arguments, cwd=ROOT):
    words = [sys.executable, "-m", "harness", *map(str, arguments)]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    return subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900, check=False)


def assert_has_the_keys_of(released, now):
    if isinstance(released, dict):
        for key, value in released.items():
            assert_has_the_keys_of(value, now[key])
    elif isinstance(released, list) and released:
        assert_has_the_keys_of(released[0], now[0])
    elif released is not None:
        assert type(now) is type(released)


def released_output(name):
    return json.loads((STORED / f"{name}-output.json").read_text())


RUN_OPTIONS = "compiler entry partitioner depth device marking"
OP_FIELDS = "name template operands shape bound feature choices dtypes positive sums view saves definition"
FINDING_FIELDS = "check kind depth message expected seen ops traits details stage known repro"
# Each callable's positional parameters in order, and its keywords.
SIGNATURES = {
    "harness:check": ("fn", f"kwargs {RUN_OPTIONS} dynamic config"),
    "harness:check_case": ("case", RUN_OPTIONS),
    "harness:programs": ("", "ops features always avoid max_ops entry partitioner marking"),
    "harness:Op": (OP_FIELDS, ""),
    "harness:Finding": (FINDING_FIELDS, ""),
    "harness:Program": ("inputs body outputs functions settings definitions", ""),
    "harness:Report": ("name verdict source", ""),
    "harness:Report.expect": ("self", "forward backward step compiled not_compiled"),
    "harness:Report.raise_for_findings": ("self allow_known", ""),
    "harness:Report.assert_golden": ("self path", ""),
    "harness:Report.save_html": ("self path", ""),
    "harness.generate.ops:Op": (OP_FIELDS, ""),
    "harness.reference:aot_eager_regional_inductor": ("", "partitioner"),
    "harness.reference:compile_fx_annotated_nodes_with_inductor": ("gm", ""),
    "harness.reference:cut_by_annotation": ("gm key", ""),
    "harness.reference:min_cut_partition": ("", ""),
    "harness.reference:scope": ("annotation", ""),
}


@pytest.mark.parametrize("name", SIGNATURES)
def test_signature(name):
    module, _, path = name.partition(":")
    found = importlib.import_module(module)
    for part in path.split("."):
        found = getattr(found, part)
    parameters = list(inspect.signature(found).parameters)
    positional, keywords = (each.split() for each in SIGNATURES[name])
    assert parameters[: len(positional)] == positional
    assert set(keywords) <= set(parameters)


def test_check_gets_no_new_keyword_because_the_rest_go_to_the_model():
    parameters = inspect.signature(harness.check).parameters.values()
    keywords = [each.name for each in parameters if each.kind == each.KEYWORD_ONLY]
    assert keywords == SIGNATURES["harness:check"][1].split()


def test_the_other_names():
    from harness.generate import shapes
    from harness.generate.swarm import FEATURES
    from harness.reference import MarkLostWarning

    assert issubclass(MarkLostWarning, Warning) and issubclass(harness.UsageError, Exception)
    assert {"views", "nesting"} <= set(FEATURES)
    assert harness.Op("softmin", "F.softmin({0}, {dim})", "f", shapes.along, bound=1).shape is shapes.along
    finding = harness.Finding(
        "regions", "empty", "partition", "A region holds no op.", "an op", "none", details={"mine": 1}
    )
    assert (finding.depth, finding.seen, finding.details["mine"], finding.stage) == ("partition", "none", 1, None)


def test_a_report(tmp_path):
    def fn(x, scale):
        with torch.fx.traceback.annotate({"compile_with_inductor": 0}):
            return torch.sin(x) * scale

    report = harness.check(fn, torch.ones(2, requires_grad=True), scale=2.0, depth="partition")
    assert (report.ok, report.findings, report.notes, report.summary) == (True, [], [], "[sin mul] || [mul cos mul]")
    region = report.regions[0]
    assert (region.graph, region.ops, region.modules, region.apart_because) == ("forward", ["sin", "mul"], [], "")
    assert region.lines[0].startswith("test_release_4b9df13.py:") and "every rule holds" in str(report)
    assert report.raise_for_findings().expect(forward=1, backward=1, compiled="sin") is report
    report.save_html(tmp_path / "page.html")
    assert "<svg" in (tmp_path / "page.html").read_text() and "<svg" in report._repr_html_()


def test_a_finding_is_made_of_plain_values():
    faulty = "tests.faults:rounds_gradients_through_float16"
    finding = harness.check_case(
        ROOT / "suites/regressions/one_region.py", compiler=faulty, depth="partition"
    ).findings[0]
    words = [finding.check, finding.kind, finding.depth, finding.stage]
    assert words == json.loads(json.dumps(words)) == ["gradients", "number", "partition", "pass"]
    assert f"{finding.depth} {finding.stage!s}" == "partition pass"
    assert finding.value.name == "gradient of input[0]"


RUN_FLAGS = "--pass m:f --entry reload --partitioner min_cut --depth trace --device cpu --marking subgraph"
COMMON_FLAGS = f"{RUN_FLAGS} --json --no-known --timeout 1.5 --memory 100 --verbose"


@pytest.mark.parametrize(
    "line",
    [
        f"check a.py b.py --out folder --explain {COMMON_FLAGS}",
        f"fuzz --seed 1 --seconds 2 --workers 2 --out f --max-findings 1 --max-ops 8 --scheduler a {COMMON_FLAGS}",
        "fuzz --programs 3 --entry compile --depth inductor --marking annotate --partitioner default",
        f"diff old new a.py --seed 1 --programs 3 {COMMON_FLAGS}",
        "diff old new --entry make_fx --depth partition",
        f"promote repro.py --name name --known --root . {RUN_FLAGS}",
        "promote repro.py --name name --entry export",
    ],
)
def test_flags(line):
    from harness.cli import parser

    assert parser().parse_args(line.split()).command == line.split()[0]


def test_the_flags_and_the_fixture_in_pytest(pytester):
    pytester.makepyfile("def test_it(regional_check): assert callable(regional_check)")
    long_flags = RUN_FLAGS.replace("--", "--regional-")
    pytester.runpytest_subprocess(*RUN_FLAGS.split(), *long_flags.split()).assert_outcomes(passed=1)


def test_exit_codes_and_json_of_check():
    assert command("check", CASE, "--depth", "partition").returncode == 0
    assert command("check", STORED / "absent.py").returncode == 2
    done = command("check", "suites/regressions/two_configs.py", "--depth", "partition", "--json")
    assert done.returncode == 1
    assert_has_the_keys_of(released_output("check"), json.loads(done.stdout))
    assert json.loads(done.stdout)["format"] == 1


@pytest.mark.slow
def test_exit_codes_and_json_of_diff():
    done = command("diff", sys.executable, sys.executable, CASE, "--depth", "partition", "--json")
    assert done.returncode == 0
    assert_has_the_keys_of(released_output("diff"), json.loads(done.stdout))
    assert command("diff", sys.executable, sys.executable).returncode == 2


def test_a_case_and_its_golden(monkeypatch):
    monkeypatch.setattr("expecttest.ACCEPT", False)
    report = harness.check_case(CASE, depth="partition").expect(**runpy.run_path(str(CASE))["REGIONS"])
    assert report.assert_golden(STORED / "promoted_golden.txt").ok


def test_a_repro_is_still_a_case():
    (repro,) = STORED.glob("half-finished/findings/*/repro.py")
    report = harness.check_case(repro, compiler=FAULTY[1], depth="partition")
    assert [(each.check, each.kind) for each in report.findings] == [("placement", "left outside")]


def test_lists_of_known_findings(tmp_path, monkeypatch):
    torchs = (STORED / "builtin_known.toml").read_text().replace("[[known", "[[tool.regional-harness.known")
    (tmp_path / "pyproject.toml").write_text(
        (STORED / "promoted_known.toml").read_text() + torchs.split("format = 1")[1]
    )
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.chdir(tmp_path)
    report = harness.check_case(CASE, compiler=FAULTY[1], depth="partition")
    expected = "falsy" if torch.__version__.startswith("2.13.") else None  # it is listed for that version alone
    assert [each.known for each in report.findings] == [expected]


def copy_of_campaign(name, tmp_path):
    """A campaign resumes only on the torch that began it."""
    folder = shutil.copytree(STORED / name, tmp_path / name)
    progress = (folder / "campaign.json").read_text()
    progress = progress.replace("tools.faults", "tests.faults")  # the pass that it tested has moved
    (folder / "campaign.json").write_text(progress.replace("2.13.0+cpu", torch.__version__))
    return folder


def test_a_half_finished_campaign_resumes(tmp_path):
    folder = copy_of_campaign("half-finished", tmp_path)
    done = command("fuzz", *CAMPAIGN, "--programs", 72, "--out", folder, "--json")
    result = json.loads(done.stdout)
    assert_has_the_keys_of(released_output("fuzz"), result)
    first = result["findings"][0]
    assert (done.returncode, result["seed"], result["programs"]) == (1, 1, 72)
    assert (first["name"], first["stage"], first["ops"]) == ("placement-left-outside-4", "pass", 1)
    assert first["count"] > 2 and "def reproduce" in Path(first["repro"]).read_text()


def test_a_finished_campaign_opens_whole(tmp_path):
    folder = copy_of_campaign("four-findings", tmp_path)
    result = json.loads(command("fuzz", *CAMPAIGN, "--programs", 48, "--out", folder, "--json").stdout)
    counts = {each["name"]: each["count"] for each in result["findings"]}
    assert counts == {"placement-left-outside-4": 4, "two_configs": 1, "crossed_region_ids": 1, "make_fx_recompute": 1}
    page = (folder / "report.html").read_text()
    assert result["regions"] == 61 and "Traceback" in page and page.count("<svg") == 4
