"""What one kind of control flow gets wrong, the others often do too. Generated programs seldom show it."""

import pytest

import harness
from suites.support import torch_release

CALLS = {
    "cond": "torch.cond(x.sum() > 0, body, lambda t: t.cos(), (x,))",
    "while_loop": "torch.while_loop(lambda i, t: i < 2, lambda i, t: (i + 1, body(t)), (x.new_zeros(()).long(), x))[1]",
    "scan": "scan(lambda carry, row: (body(carry + row), carry + row), x[0].clone(), x)[1]",
    "map": "map_rows(body, x)",
}
# The entry point, the body's result, and the program's.
SITUATIONS = {
    "constant": ("compile", "t * torch.tensor(-1.5)", "call(x)"),
    "constant under make_fx": ("make_fx", "t * torch.tensor(-1.5)", "call(x)"),
    "two shapes": ("make_fx", "t.sin()", "call(x), call(torch.cat([x, x], 1))"),
    "reloaded": ("reload", "t.sin()", "call(x)"),
    "exported": ("export", "t.sin()", "call(x)"),
}
CASE = """
import torch
from torch._higher_order_ops import map as map_rows, scan
from torch.fx.traceback import annotate

SETTINGS = {{"entry": "{entry}", "config": {{"torch._dynamo.config.capture_scalar_outputs": True}}}}

def body(t):
    return {body}

def call(x):
    return {call}

def fn(x):
    with annotate({{"compile_with_inductor": 0}}):
        return {result}

def make_inputs():
    return (torch.randn(3, 4, requires_grad={training}),)
"""


@pytest.mark.nightly
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("situation", SITUATIONS)
@pytest.mark.parametrize("kind", CALLS)
def test_marked_control_flow_holds_or_is_known(kind, situation, training, tmp_path):
    if torch_release() != (2, 13):
        pytest.skip("its findings were traced on torch 2.13")
    entry, body, result = SITUATIONS[situation]
    source = CASE.format(entry=entry, body=body, call=CALLS[kind], result=result, training=training)
    (tmp_path / "case.py").write_text(source)
    harness.check_case(tmp_path / "case.py").raise_for_findings(allow_known=True)
