"""What differs on a GPU. Without `--device` these run on the CPU, as a rehearsal."""

from unittest import mock

import pytest
import torch
from torch import nn
from torch.fx.traceback import annotate
from torch.nn.attention.flex_attention import flex_attention

import harness
from harness.run.compat.settings import restoring_switches
from tests import faults

MARK = {"compile_with_inductor": 0}


@pytest.fixture
def device(flags):
    torch.manual_seed(0)
    return flags.device or "cpu"


@pytest.fixture
def gpu(device):
    if device == "cpu":
        pytest.skip("needs --device cuda")
    return device


def check(fn, *inputs, **options):
    with mock.patch("harness.examine.other_ways", return_value={}):
        return harness.check(fn, *inputs, **options)


def attend(x, weight):
    with annotate(MARK):
        return nn.functional.dropout(x @ weight, 0.25).softmax(-1)


def test_the_device_is_that_of_the_inputs_and_its_random_state_is_rewound(device):
    inputs = [torch.randn(16, 16, device=device, requires_grad=True) for _ in range(2)]
    report = check(attend, *inputs, config={"torch._inductor.config.fallback_random": True})
    assert {finding.known for finding in report.findings} <= {"dropout_inside"}
    report.raise_for_findings(allow_known=True)
    assert report.verdict.settings.device == str(inputs[0].device)


def test_autocast(device):
    def fn(x, weight):
        with torch.autocast(torch.device(device).type, torch.bfloat16), annotate(MARK):
            return torch.tanh(x @ weight).sum(-1)

    assert check(fn, *(torch.randn(8, 8, device=device, requires_grad=True) for _ in range(2))).ok


def test_an_op_that_adds_with_atomics_is_held_to_the_bound_and_no_less(device):
    def fn(x, index):
        with annotate(MARK):
            return torch.zeros(4, 8, device=x.device).index_add(0, index, x.sin())

    inputs = torch.randn(512, 8, device=device, requires_grad=True), torch.randint(4, (512,), device=device)
    with mock.patch("harness.run.eager.runs.adding_in_any_order", return_value=["index_add"]):
        report = check(fn, *inputs, depth="partition")
        faulty = check(fn, *inputs, depth="partition", compiler=faults.rounds_gradients_through_float16)
    assert report.ok and "atomics" in str(report)
    assert "gradients" in [each.check for each in faulty.findings]


def test_tf32(device):
    def fn(x, weight):
        with annotate(MARK):
            return torch.tanh(x * 0.3 @ weight)

    with restoring_switches():
        torch.backends.cuda.matmul.fp32_precision = "tf32"
        assert check(fn, *(torch.randn(128, 128, device=device, requires_grad=True) for _ in range(2))).ok
    assert torch.backends.cuda.matmul.fp32_precision != "tf32"


def test_flex_attentions_backward_through_inductor(gpu):
    def fn(query, key, value):
        with annotate(MARK):
            return flex_attention(query, key, value, score_mod=lambda score, b, h, q, k: score * 0.5)

    inputs = [torch.randn(1, 2, 128, 32, device=gpu, requires_grad=True) for _ in range(3)]
    check(fn, *inputs).raise_for_findings().expect(fully_compiled=["flex_attention", "flex_attention_backward"])
