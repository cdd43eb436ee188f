"""What a selective checkpoint's policy demands, and that the same call is compiled once."""

import pytest
import torch

import harness
from harness.repro.script import repro_source
from tests.repro.test_repro import outcome

CASE = """
from functools import partial

import torch
from torch.fx.traceback import annotate
from torch.utils.checkpoint import CheckpointPolicy, checkpoint, create_selective_checkpoint_contexts


def policy(context, op, *args, **kwargs):
    return CheckpointPolicy.MUST_SAVE if op is torch.ops.aten.mm.default else CheckpointPolicy.MUST_RECOMPUTE


def block(x):
    with annotate({"compile_with_inductor": 0}):
        return (x @ x).exp().sin().cos()


def fn(x):
    return checkpoint(block, x, use_reentrant=False, context_fn=partial(create_selective_checkpoint_contexts, policy))


def make_inputs():
    return (torch.randn(4, 4, requires_grad=True),)
"""


@pytest.mark.parametrize(
    ("fault", "check", "kind"),
    [
        ("recomputes_what_must_be_saved", "saved", "recomputed"),
        ("saves_what_must_be_recomputed", "saved", "checkpoint"),
        ("a_guard_never_passes_again", "repeat", "compiles again"),
    ],
)
def test_a_broken_promise_is_found_and_has_a_repro(fault, check, kind, tmp_path):
    (tmp_path / "case.py").write_text(CASE)
    report = harness.check_case(tmp_path / "case.py", compiler=f"tests.faults:{fault}", depth="partition")
    (finding,) = [each for each in report.findings if (each.check, each.kind, each.known) == (check, kind, None)]
    source = repro_source(report.source, finding, report.verdict)
    code, printed = outcome(source, tmp_path / "repro.py")
    assert code == 1 and "AssertionError" in printed, printed
    assert outcome(source.replace(f"import {fault}", "import harmless"), tmp_path / "fixed.py")[0] == 0


def test_a_guard_on_a_fresh_input_is_no_broken_promise():
    class Token:
        def __deepcopy__(self, memo):
            return Token()

    seen = Token()
    assert harness.check(lambda x, token: x.sin() * (token is seen), torch.ones(2), Token(), depth="partition").ok
