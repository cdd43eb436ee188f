"""Threads, full disks, odd tensors, large cases and long checks."""

import errno
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import torch
from torch import nn
from torch.fx.passes.regional_inductor import regional_inductor
from torch.fx.traceback import annotate

import harness
import pytest_regional_harness
from harness.cli import RUN_OPTIONS
from harness.core.settings import Flags, Job
from harness.oracle import bound
from harness.reference import scope
from harness.report import progress
from harness.run import observation
from harness.sandbox.sandbox import Sandbox
from suites.support import regression
from tests import faults

MARK = {"compile_with_inductor": 0}


def marked(x):
    with annotate(MARK):
        return torch.sin(x) * 3


def test_two_threads_each_get_their_own_answer():
    def rules_broken(compiler):
        report = harness.check(marked, torch.ones(4, requires_grad=True), compiler=compiler, depth="partition")
        return {each.check for each in report.findings}

    with ThreadPoolExecutor(2) as threads:
        answers = list(threads.map(rules_broken, [None, faults.compiles_nothing] * 2))
    assert answers == [set(), {"placement"}] * 2


def test_a_full_temporary_folder_is_not_torchs_fault():
    def finds_no_room(gm, example_inputs):
        raise RuntimeError(f"g++: fatal error: cannot write: {os.strerror(errno.ENOSPC)}")

    with pytest.raises(harness.UsageError, match="temporary folder: No space left"):
        harness.check(marked, torch.randn(4), compiler=finds_no_room, depth="partition")


def test_a_missing_temporary_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(harness.UsageError, match="temporary folder"):
        Sandbox()


def test_a_temporary_folder_that_is_cleaned_meanwhile_does_no_harm(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with Sandbox() as sandbox:
        shutil.rmtree(next(tmp_path.iterdir()))
        assert sandbox.examine(Job.from_file(regression("one_region"), Flags(depth="partition"))).holds


ODD = {
    "sparse_bsr": (lambda x: marked(x.to_dense()), lambda: torch.eye(4).to_sparse_bsr(2)),
    "nested": (lambda x: marked(x.unbind()[0]), lambda: torch.nested.nested_tensor([torch.ones(2), torch.ones(3)])),
    "quantized": (
        lambda x: marked(x.dequantize()),
        lambda: torch.quantize_per_tensor(torch.ones(4), 1, 0, torch.qint8),
    ),
    "float8": (lambda x: marked(x).to(torch.float8_e4m3fn), lambda: torch.randn(4)),
    "sparse_coo": (lambda x: marked(x).to_sparse(), lambda: torch.randn(4, requires_grad=True)),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ODD)
def test_an_odd_tensor_gets_a_verdict_or_a_refusal_that_names_it(kind):
    fn, make_input = ODD[kind]
    try:
        report = harness.check(fn, make_input(), depth="partition")
    except harness.UsageError as error:
        assert kind in str(error) and "The harness supports" in str(error)
    else:
        assert report.ok or {each.kind for each in report.findings} == {"untraced"}, report


def test_a_module_that_is_compiled_in_place_stays_so():
    model = nn.Sequential(scope(MARK)(nn.Linear(4, 4)), nn.Tanh())
    model.compile(backend="eager")
    compiled = model._compiled_call_impl
    assert harness.check(model, torch.randn(2, 4), depth="partition").expect(fully_compiled="0").ok
    assert model._compiled_call_impl is compiled


def test_a_long_check_says_what_it_is_doing_and_a_short_one_is_quiet(capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 3600)
    harness.check(marked, torch.randn(4), depth="trace")
    assert "so far" not in capsys.readouterr().err
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    harness.check(marked, torch.randn(4), depth="trace")
    assert "so far, now at tracing" in capsys.readouterr().err


def test_the_plugin_has_the_commands_flags():
    assert {f"--{flag}": field for flag, field in pytest_regional_harness.FLAGS.items()} == {
        flag: field for flag, field, _ in RUN_OPTIONS
    }


class TestALargeCase:
    """Any case counts as large here. A pass that need not be exact stands for Inductor."""

    @pytest.fixture(autouse=True)
    def all_are_large(self, monkeypatch):
        monkeypatch.setattr(observation, "LARGE_BYTES", 0)

    def check(self, change, dtype=torch.float32):
        def inexact(gm, example_inputs):
            for node in gm.graph.find_nodes(op="call_function", target=torch.ops.aten.gelu.default):
                node.target = change
            gm.recompile()
            return gm

        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(16, 64), nn.GELU(), nn.Linear(64, 16)).to(dtype)
        compiler = harness.pipeline(inexact, compiler=None, exact=False)
        return harness.check(model, torch.randn(1100, 16, dtype=dtype), compiler=compiler, depth="partition")

    def test_other_rounding_is_settled_without_float64(self):
        with mock.patch.object(bound.Bound, "spread", side_effect=AssertionError("a float64 run")):
            report = self.check(gelu_rounded_otherwise)
        assert report.ok and any("size 1100 cut to 37" in note for note in report.notes), report

    @pytest.mark.parametrize("fault", ["through_half", "one_element", "slightly_large"])
    def test_a_small_fault_is_still_found(self, fault):
        assert "values" in {each.check for each in self.check(globals()[f"gelu_{fault}"]).findings}

    def test_a_large_result_that_a_later_call_overwrites_is_still_found(self):
        x = torch.randn(200, 200)
        report = harness.check(marked, x, compiler=faults.reuses_its_output_buffers, depth="partition")
        assert "overwritten" in [each.kind for each in report.findings]

    def test_a_case_that_needs_its_full_size_gets_it(self):
        rows = []

        def counting_rows(gm, example_inputs):
            rows.append(len(example_inputs[0]))
            return regional_inductor(gm, example_inputs)

        table = torch.randn(1100, 4)
        report = harness.check(lambda x: marked(x + table), table + 1, compiler=counting_rows, depth="partition")
        assert report.ok and "cut to" not in str(report) and "none was made" not in str(report)
        assert len(rows) > 1 and set(rows) == {1100}


def gelu_rounded_otherwise(x):
    return nn.functional.gelu(x.double()).to(x.dtype)


def gelu_through_half(x):
    return nn.functional.gelu(x).half().to(x.dtype)


def gelu_one_element(x):
    result = nn.functional.gelu(x)
    result[-1, -1] += 1e-3
    return result


def gelu_slightly_large(x):
    return nn.functional.gelu(x) * (1 + 1e-5)
