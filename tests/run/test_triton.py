"""Inductor's Triton kernels, in Triton's interpreter. Faults in their generator are in torch_faults/in_triton.py."""

import importlib.util
from unittest import mock

import pytest
import torch
from torch.fx.traceback import annotate

import harness
from harness.core.settings import CPU_BACKEND
from suites.support import regression

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs the extra `triton`")


def marked(x):
    with annotate({"compile_with_inductor": 0}):
        return torch.tanh(x), x.softmax(-1)


def test_bfloat16_is_rounded_as_on_a_gpu():
    report = harness.check_case(regression("bfloat16_chain"), kernels="triton")
    assert report.ok and report.coverage["kernels"]["judged"] > 1, report
    assert all("@triton.jit" in region.code for graph in report.verdict.graphs for region in graph.regions)


def test_a_float64_scalar_keeps_its_precision():
    report = harness.check(marked, torch.tensor(0.3, dtype=torch.float64), config={CPU_BACKEND: "triton"})
    assert report.ok, report


def test_a_maximum_with_its_index_finds_nan():
    fn = annotate({"compile_with_inductor": 0})(lambda x: x.max(0))
    report = harness.check(fn, torch.tensor([1, torch.nan, 2, 3] * 4), config={CPU_BACKEND: "triton"})
    assert report.ok, report


def test_flex_attention_is_skipped_for_its_template_is_cpp():
    report = harness.check_case(regression("flex_forward"), kernels="triton")
    assert (report.findings, report.verdict.kernels_skipped) == ([], True)


def test_the_errors_of_a_cumulative_sum_are_no_bias():
    fn = annotate({"compile_with_inductor": 0})(lambda x: x.cumsum(1))
    report = harness.check(fn, torch.full((17, 257), 0.7), config={CPU_BACKEND: "triton"})
    assert report.ok, report


def test_a_kernel_that_the_interpreter_cannot_run_neither_holds_nor_is_a_finding():
    with mock.patch("harness.repro.interpreter.libdevice_functions", return_value={"tanh": None}):
        report = harness.check(marked, torch.randn(3, 5), config={CPU_BACKEND: "triton"})
    assert (report.ok, report.findings, report.coverage["values"]["judged"]) == (False, [], 0)
    assert "its kernels were skipped" in str(report) and "interpreter cannot run" in str(report)
    with pytest.raises(AssertionError):
        report.raise_for_findings()
