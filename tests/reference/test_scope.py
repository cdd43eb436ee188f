import copy
import inspect
import pickle
import warnings

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._dynamo import variables
from torch._dynamo.backends.common import aot_autograd
from torch.fx.traceback import annotate

from harness.reference import MarkLostWarning, scope

A, B = {"part": "a"}, {"part": "b"}


def parts_of(fn, *args):
    """Each forward and each backward op's name and `part`, as a backend sees them."""
    torch._dynamo.reset()
    seen = {"forward": [], "backward": []}

    def compiler(role):
        def record(gm, _):
            ops = [node for node in gm.graph.nodes if isinstance(node.target, torch._ops.OpOverload)]
            named = [(op.target.overloadpacket.__name__, op.meta.get("custom", {}).get("part")) for op in ops]
            seen[role] += [each for each in named if each[0] not in ("detach", "t")]
            return gm

        return record

    backend = aot_autograd(fw_compiler=compiler("forward"), bw_compiler=compiler("backward"))
    args = args or (torch.randn(4, 4, requires_grad=True),)
    result = torch.compile(fn, backend=backend)(*args)
    result.sum().backward()
    torch.testing.assert_close(result, fn(*args))
    return seen["forward"], seen["backward"]


class Sine(nn.Module):
    def forward(self, x):
        return x.sin()


class Broken(nn.Module):
    def forward(self, x):
        x = x.sin()
        torch._dynamo.graph_break()
        with annotate({"part": "inner"}):
            x = x.tanh()
        return x.exp()


@scope(A)
class Marked(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(4))

    def forward(self, x):
        return x * self.weight


class Method:
    @scope(A)
    def run(self, x):
        return x.sin()


def in_a_block(x):
    with scope(A):
        x = x.sin()
    return x.exp()


MADE_OUTSIDE = scope(A)


def in_a_block_made_outside(x):
    with MADE_OUTSIDE:
        x = x.sin()
    return x.exp()


FUNCTION, INSTANCE = scope(A)(lambda x: x.sin()), scope(A)(Sine())


@pytest.mark.parametrize(
    "fn",
    [
        in_a_block,
        lambda x: FUNCTION(x).exp(),
        lambda x: Method().run(x).exp(),
        lambda x: INSTANCE(x).exp(),
    ],
    ids=["block", "function", "method", "instance"],
)
def test_marks_reach_forward_and_backward(fn):
    assert parts_of(fn) == ([("sin", "a"), ("exp", None)], [("mul", None), ("cos", "a"), ("mul", "a")])


def test_a_block_that_torch_cannot_trace_warns():
    with pytest.warns(MarkLostWarning, match="called outside the compiled function"):
        parts_of(in_a_block_made_outside)


def test_the_compiled_thing_itself_may_be_scoped():
    assert parts_of(FUNCTION)[0] == parts_of(INSTANCE)[0] == [("sin", "a")]
    assert parts_of(scope(A)(nn.Linear(4, 4)))[0] == [("addmm", "a")]


def test_a_class_stays_a_class():
    assert isinstance(Marked(), Marked)
    assert parts_of(pickle.loads(pickle.dumps(Marked())))[0] == [("mul", "a")]


def test_submodules_by_pattern():
    model = nn.Sequential(nn.Sequential(nn.Linear(4, 4), Sine()), nn.Sequential(nn.Linear(4, 4), Sine()))
    scope(lambda name: {"part": name})(model, "*.0")
    assert parts_of(model)[0] == [("addmm", "0.0"), ("sin", None), ("addmm", "1.0"), ("sin", None)]
    with pytest.raises(ValueError, match="No submodule matches 'mlp'"):
        scope(A)(model, "mlp")
    with pytest.raises(ValueError, match="never called"):
        scope(A)(nn.ModuleDict({"layers": nn.ModuleList([Sine()])}), "layers")


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))])
def test_a_copy_keeps_its_marks_and_its_own_gradients(duplicate):
    original = scope(A)(nn.Linear(4, 4))
    twin = duplicate(original)
    assert parts_of(twin)[0] == [("addmm", "a")]
    assert original.weight.grad is None and twin.weight.grad is not None
    assert list(twin.state_dict()) == ["weight", "bias"]
    assert list(inspect.signature(twin.forward).parameters) == ["input"]


def test_undo_in_any_order():
    class Own(Sine):
        pass

    module, first, second = Sine(), scope(A), scope({"other": 1})
    for each in (first, second):
        each(module)
        each(Own)
    first.undo()
    assert parts_of(module)[0] == parts_of(Own())[0] == [("sin", None)]
    second.undo()
    assert "forward" not in vars(module)


def test_marks_survive_graph_breaks_and_are_not_shared_between_instances():
    first, second, plain = scope(A)(Broken()), scope(B)(Broken()), Broken()
    forward, backward = parts_of(lambda x: plain(second(first(x))).cos())
    assert forward == [
        *((op, part) for own in ("a", "b", None) for op, part in (("sin", own), ("tanh", "inner"), ("exp", own))),
        ("cos", None),
    ]
    assert {part for op, part in backward if op == "cos"} == {"a", "b", None}


def test_the_inner_scope_wins_across_a_graph_break():
    outer = scope(A)(nn.Sequential(scope(B)(Broken()), Broken()))
    assert [part for _, part in parts_of(outer)[0]] == ["b", "inner", "b", "a", "inner", "a"]


@pytest.mark.parametrize("value", ["a", {"nested": 1}])
def test_a_graph_break_in_a_block_keeps_the_marks_or_warns(value):
    def fn(x):
        with scope({"part": value}):
            x = x.sin()
            torch._dynamo.graph_break()
            x = x.exp()
        return x

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        forward, _ = parts_of(fn)
    warned = any(each.category is MarkLostWarning for each in caught)
    assert warned != (forward == [("sin", value), ("exp", value)])


def test_a_block_round_a_call_that_breaks_is_never_silently_wrong():
    broken = Broken()

    def fn(x):
        with scope(A):
            x = broken(x)
        with scope(B):
            x = broken(x)
        return broken(x)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        forward, _ = parts_of(fn)
    warned = any(each.category is MarkLostWarning for each in caught)
    assert warned or [part for op, part in forward if op == "sin"] == ["a", "b", None]


def _is_shown_to_modes(function):
    return function in variables.torch.get_overridable_functions()


def test_every_function_of_functional_reaches_the_marks_after_a_graph_break():
    """Dynamo either traces into a function, or shows it to the mode that carries the marks."""

    @scope(A)
    def fn(x):
        torch._dynamo.graph_break()
        return F.upsample_nearest(F.sigmoid(x) * F.tanh(x), scale_factor=2)

    assert {part for _, part in parts_of(fn, torch.randn(1, 1, 2, requires_grad=True))[0]} == {"a"}
    functions = {name: each for name, each in vars(F).items() if inspect.isroutine(each) and name[0] != "_"}
    helpers = ("boolean_dispatch", "assert_int_or_pair", "handle_torch_function", "has_torch_function")
    unseen = [name for name, each in functions.items() if not _is_shown_to_modes(each)]
    assert [name for name in unseen if not name.startswith(helpers)] == []
