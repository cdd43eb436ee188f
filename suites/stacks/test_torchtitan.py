"""Torchtitan 0.4.0's own tracer, passes and models. docs/torchtitan.md says how to install it."""

import importlib.util
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from harness.api import Report
from harness.core.settings import Flags, Job
from harness.core.versions import release
from harness.known import lists
from harness.sandbox.sandbox import Limits, Sandbox
from harness.triage.lab import Lab
from harness.triage.naming import name_known

CASES = Path(__file__).parent / "cases"
PYTHON = os.environ.get("TORCHTITAN_PYTHON")
pytestmark = pytest.mark.skipif(
    not (PYTHON or importlib.util.find_spec("torchtitan")), reason="needs torchtitan, or TORCHTITAN_PYTHON"
)


def report_on(model, passes):
    flags = Flags(f"suites.stacks.titan:{passes}", "suites.stacks.titan:tracer", depth="partition")
    with Sandbox(Limits.for_one_case(), python=PYTHON or sys.executable) as sandbox:
        if release(sandbox.torch_version) < (2, 16):
            pytest.skip("torchtitan's models need torch 2.16")
        job = replace(Job.from_file(CASES / f"titan_{model}.py", flags), ways=())
        return Report(model, name_known(sandbox.examine(job), job, Lab.of(sandbox), lists.builtin()))


@pytest.mark.parametrize("model", ["llama3", "deepseek_v3", "llama3_parallel"])
def test_a_model_has_no_new_finding(model):
    report = report_on(model, "passes").raise_for_findings()
    report.expect(step=4, fully_compiled=["flex_attention", "flex_attention_backward"], not_compiled="mm")
    assert {each.known for each in report.findings} <= {"make_fx_marked_sums"}
    assert report.coverage["values"]["judged"] == report.coverage["values"]["total"] > 15


def test_its_decompositions_hold_within_the_bound():
    report_on("llama3", "decomposing").raise_for_findings()


def test_a_fault_in_one_of_its_passes_is_pinned_on_that_pass():
    report = report_on("llama3", "faulty")
    new = [(each.check, each.culprit) for each in report.findings if not each.known]
    assert new == [("kept", "remat_without_annotations")], report
