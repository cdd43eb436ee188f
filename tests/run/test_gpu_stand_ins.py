"""What would go wrong on a GPU, shown on a CPU with a stand-in for each difference."""

import os
import subprocess
import sys
import threading
from dataclasses import replace
from unittest import mock

import pytest
import torch
from torch.fx.traceback import annotate

import harness
from harness.core.findings import Verdict
from harness.core.settings import Settings
from harness.oracle.shadow import Shadow
from harness.repro.script import repro_source
from harness.run import given
from harness.sandbox.sandbox import Died, Sandbox
from suites.support import ROOT, command_json, regression
from tests import passes

MARK = {"compile_with_inductor": 0}


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x * 2

    @staticmethod
    def backward(context, gradient):
        with annotate(MARK):
            return gradient * 2


def test_a_backward_on_another_thread_keeps_its_marks():
    run = torch.autograd._engine_run_backward

    def as_on_a_gpu(*args, **kwargs):
        if not torch.autograd.is_multithreading_enabled():
            return run(*args, **kwargs)
        threads.append(threading.Thread(target=run, args=args, kwargs=kwargs))
        threads[-1].start()
        return threads[-1].join()

    threads = []
    with mock.patch.object(torch.autograd, "_engine_run_backward", as_on_a_gpu):
        report = harness.check(lambda x: Doubling.apply(x), torch.ones(4, requires_grad=True), depth="partition")
    assert report.expect(backward=1).ok and not threads


def test_a_check_of_a_model_on_a_gpu_leaves_the_default_device_alone():
    with mock.patch.object(given, "device_of", return_value="meta"), mock.patch("harness.run.case.require_usable"):
        case = given.case_of(torch.sin, ((torch.ones(1),), {}), Settings(), None)
        with case.environment():
            assert (case.settings.device, torch.ones(1).device.type) == ("meta", "cpu")


def test_a_check_on_the_cpu_does_not_touch_a_gpu():
    touched = mock.Mock(side_effect=AssertionError("that starts CUDA"))
    with (
        mock.patch.multiple(
            torch.accelerator, device_count=lambda: 1, current_accelerator=lambda **_: torch.device("cuda")
        ),
        mock.patch.multiple(torch.cuda, get_rng_state=touched, manual_seed_all=touched),
    ):
        assert harness.check(torch.sin, torch.ones(4), depth="partition", entry="make_fx").ok


def test_a_repro_makes_its_weights_on_the_gpu_and_does_not_fork():
    case = (regression("one_region")).read_text() + "\nweight = torch.ones(3)\n"
    recipe = harness.check_case(regression("two_configs"), depth="partition").verdict.recipe
    settings = replace(Settings(), device="cuda")
    with Sandbox() as sandbox:
        finding = sandbox._finding_on(Died("crash", "was killed", "the pass", ""), settings)
    source = repro_source(case, finding, Verdict(settings, "2.13.0", recipe=recipe))
    assert source.index("set_default_device('cuda')") < source.index("weight = ")
    assert "multiprocessing" not in source and "assert_finishes_here(" in source


def test_running_out_of_memory_in_the_float64_run_is_said():
    def rounding_otherwise(gm, example_inputs):
        gm.graph.find_nodes(op="call_function", target=torch.ops.aten.sin.default)[
            0
        ].target = torch.ops.aten.cos.default
        gm.recompile()
        return gm

    compiler = harness.pipeline(rounding_otherwise, exact=False)
    with (
        mock.patch.object(Shadow, "_shadow", side_effect=torch.OutOfMemoryError("CUDA out of memory")),
        pytest.raises(harness.UsageError, match="float64 run does not fit"),
    ):
        harness.check(torch.sin, torch.ones(4), compiler=compiler, depth="partition")


@pytest.mark.nightly
def test_an_error_that_leaves_the_device_unusable_is_a_finding_of_a_campaign(tmp_path):
    faulty = ["--pass", "tests.passes:leaves_the_device_unusable", "--depth", "partition", "--max-ops", 2]
    code, result = command_json("fuzz", *faulty, "--seed", 0, "--programs", 2, "--workers", 1, "--out", tmp_path)
    assert (code, result["discarded"], result["findings"][0]["kind"]) == (1, 0, "crash")
    assert "illegal memory access" in result["findings"][0]["seen"]


def test_so_it_is_in_the_callers_process():
    x = torch.ones(4)
    with mock.patch.multiple(torch, ones=torch.ones, randn=torch.randn):
        report = harness.check(torch.sin, x, compiler=passes.leaves_the_device_unusable, depth="partition")
    assert [(each.check, each.kind) for each in report.findings] == [("runs", "crash")]


def test_pytest_takes_the_flags_in_a_clone_that_is_not_installed():
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    words = [sys.executable, "-m", "pytest", "--device", "cpu", "--collect-only", "suites/test_goldens.py"]
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    done = subprocess.run([*words, "-p", "xdist"], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
