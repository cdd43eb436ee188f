"""From a finding to its suspect, a small repro and a marking that works."""

import ast
import re
import shutil
from pathlib import Path

import pytest
import torch
from torch.fx.traceback import annotate

import harness
from harness.core.settings import Settings
from harness.core.transcript import Transcript
from harness.reference import scope
from harness.run.case import make_case
from harness.run.eager.transcribing import transcribe
from harness.triage.fewest import fewest
from harness.triage.statements import StatementShrinker, only_computes
from suites.support import ROOT, command_json, regression, torch_release
from tests.repro.test_repro import outcome

MARK = {"compile_with_inductor": 0}
WITNESSES = ROOT / "tests" / "faults" / "in_torch" / "witnesses"


def test_fewest_finds_each_that_is_needed_and_prefers_the_first():
    assert fewest(range(20), lambda some: {3, 17} <= set(some)) == [3, 17]
    assert fewest(range(20), lambda some: bool({5, 9} & set(some))) == [5]
    assert fewest(range(20), lambda some: False) == []


LONG = '''"""Caf\u00e9."""

import math

import torch

UNUSED = math.pi


def helper(t):
    return t.cos()


def fn(x, y, z):
    a = helper(x) + y  # \u00e9
    with torch.no_grad():
        b = a.exp()
    c = torch.tanh(b * 2).abs()  # kept
    d = c - z
    return d, a


def make_inputs():
    return torch.ones(2), torch.ones(2), torch.ones(2)
'''


def test_a_case_is_shrunk_by_statement_and_keeps_its_authors_text():
    def still_fails(source):
        names = {}
        try:
            exec(source, names)
            names["fn"](*names["make_inputs"]())
        except Exception:
            return False
        return "tanh" in source

    shrunk = StatementShrinker(LONG, still_fails).shrink()
    (fn,) = [each for each in ast.parse(shrunk).body if getattr(each, "name", "") == "fn"]
    assert (len(fn.body), len(fn.args.args)) == (2, 1) and "# kept" in shrunk and "Caf\u00e9" in shrunk
    assert not re.search("helper|math|exp|abs", shrunk)


@pytest.mark.parametrize("line", ["import shutil", "from pathlib import Path", "open('x', 'w')", "torch.save(1, 'x')"])
def test_a_case_that_reaches_outside_is_not_run_with_lines_missing(line):
    assert only_computes(LONG) and not only_computes(f"{LONG}\n{line}\n")


def test_a_transcript_computes_what_the_model_did(tmp_path):
    def fn(x):
        y = torch.nn.functional.pad(x.mT, (1, 0), value=float("-inf")).softmax(-1)
        with annotate({**MARK, "note": "100% {of} it"}):
            first, _ = y[..., 1::2].max(0)
            y[0, :1] = first[0]
        return torch.einsum("ij,kj->ik", [y, y.add_(1)]) % 3

    x = torch.randn(4, 3)
    transcript = transcribe(make_case(fn, lambda: ((x,), {}), Settings(depth="trace")), str(tmp_path))
    names = {}
    exec(transcript.source, names)
    assert isinstance(transcript, Transcript) and [line.is_marked for line in transcript.lines].count(True) == 4
    assert torch.equal(names["fn"](*names["make_inputs"]())[-1], fn(x))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "suspect"),
    [
        ("addmm_subtracts_its_bias", "post_grad.addmm"),
        pytest.param("tanh_is_too_large", "lowering.tanh", marks=pytest.mark.nightly),
        ("silu_backward_is_sigmoid", "decomposition.silu_backward"),
    ],
)
def test_the_suspect_is_where_the_fault_is(fault, suspect, tmp_path):
    report = harness.check_case(WITNESSES / f"{fault}.py", compiler=f"tests.faults:{fault}")
    report.save(tmp_path)
    (finding,) = report.findings
    assert (finding.suspect, finding.needs_mark) == (suspect, False) and re.search(r"\.py:\d+$", finding.suspect_at)
    folder = Path(finding.repro).parent
    assert suspect in (folder / "issue.md").read_text() and "def call" in (folder / "generated_code.txt").read_text()


@pytest.mark.slow
def test_one_line_of_an_entry_switches_a_rule_off(tmp_path, monkeypatch):
    entry = 'name = "ours"\nwithout = "post_grad.addmm"\nmatch = [{checks = ["values"], text = "differs"}]\n'
    (tmp_path / "pyproject.toml").write_text(f"[[tool.regional-harness.known]]\n{entry}")
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.chdir(tmp_path)
    case = WITNESSES / "addmm_subtracts_its_bias.py"
    report = harness.check_case(case, compiler="tests.faults:addmm_subtracts_its_bias")
    assert [each.known for each in report.findings] == ["ours"]


class Stack(torch.nn.Module):
    def __init__(self):
        super().__init__()
        layers = (torch.nn.Linear(24, 24), torch.nn.LayerNorm(24), torch.nn.Tanh(), torch.nn.Linear(24, 24))
        self.layers = torch.nn.Sequential(*layers)

    def forward(self, x):
        return self.layers(x).relu() + x


def takes_sinh_for_tanh(gm, example_inputs):
    """A pass that makes a marked `tanh` a `sinh`."""
    for node in gm.graph.find_nodes(op="call_function", target=torch.ops.aten.tanh.default):
        if "compile_with_inductor" in node.meta.get("custom", {}):
            node.target = torch.ops.aten.sinh.default
    gm.recompile()
    return torch.fx.passes.regional_inductor.regional_inductor(gm, example_inputs)


def test_a_model_from_python_gets_a_repro_of_a_few_lines_and_a_marking_that_holds(tmp_path):
    report = harness.check(scope(MARK)(Stack()), torch.randn(6, 24), compiler=takes_sinh_for_tanh, depth="partition")
    assert report.save(tmp_path).read_text().count("repro.py")
    source = Path(next(each for each in report.findings if each.check == "values").repro).read_text()
    program = source.partition("# The program ends here")[0]
    assert re.findall(r" = (\S+)\(", program) == ["torch.tanh"] and "torch.randn(2, 3)" in program.replace(
        "3, 2", "2, 3"
    )
    assert outcome(source, tmp_path / "repro.py")[0] == 1
    narrowing = report.narrow()
    assert (narrowing.holds, narrowing.unmarked) == (True, ["layers.2"]) and 0.5 < narrowing.share < 1


def test_no_marking_helps_what_goes_wrong_in_tracing():
    narrowing = harness.check_case(regression("hardshrink_gradient_at_nan"), depth="partition").narrow()
    assert not narrowing.holds and "in tracing" in str(narrowing)


def test_a_graph_break_has_its_line_and_dynamos_hint(tmp_path):
    report = harness.check_case(regression("side_effect_in_a_checkpoint"), depth="partition")
    page = report.save(tmp_path).read_text()
    issue = Path(report.findings[0].repro).with_name("issue.md").read_text()
    for text in (str(report), page, issue):
        assert "case.py:11" in text and "skip_fwd_side_effects_in_bwd_under_checkpoint" in text
    assert len(report.findings) == 2 and page.count('<div class="finding') == 1


@pytest.mark.nightly
def test_three_faults_at_once_give_three_groups(tmp_path):
    """The corpus is there to reach each fault soon. All three give the same symptom."""
    if torch_release() != (2, 13):
        pytest.skip("the seed was chosen on torch 2.13")
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for name in ("tanh_is_too_large", "addmm_subtracts_its_bias", "three_faults_at_once"):
        shutil.copy(ROOT / "tests/faults/in_torch/witnesses" / f"{name}.py", corpus)
    options = ["--depth", "inductor", "--seed", 8, "--programs", 42, "--max-ops", 2]
    options += ["--corpus", corpus, "--out", tmp_path / "out"]
    _, result = command_json("fuzz", "--pass", "tests.faults:three_faults_at_once", *options)
    suspects = sorted(each["suspect"] for each in result["findings"] if not each["known"])
    assert suspects == ["decomposition.softplus", "lowering.tanh", "post_grad.addmm"]
