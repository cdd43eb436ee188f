"""Twists of what a case is given."""

import ast
import itertools
import re

from harness.generate.twists.draft import Draft
from harness.generate.twists.of_ops import numbers_in
from harness.program.text import add_results, results_of

_TYPES = (
    *["$0.to(torch.{bfloat16|float16|float64})"] * 3,
    "$0.mul(4).round().to(torch.{int64|int32|int16|int8})",
    "torch.randint_like($0, {1|0|100}, 256, dtype=torch.{uint8|uint8|uint16})",
    "torch.randint_like($0, -128, 128, dtype=torch.int8)",
    "torch.randint_like($0, {-2**31|2**31 - 9|2**24}, 2**31, dtype=torch.{int32|int64})",
    "{$0.gt(0)|$0.gt(0)|$0.to(torch.{float8_e4m3fn|complex64})|torch.randint_like($0, 9, dtype=torch.int64) + 2**62}",
)
_VALUES = (
    "$0.round()",  # ties, and zeros of both signs
    "$0.mul(2).round().mul(0.5).log()",  # NaN, minus infinity and zero
    "$0.round().div($0.round())",  # all of those
    "$0.{mul(100)|add(1000)|abs()|mul(0)|mul(1e-4)|add(1).sqrt()}",
)
_LAYOUTS = (
    "$0.mT.contiguous().mT",
    "$0.contiguous(memory_format=torch.channels_last)",
    "torch.stack([$0, $0], {-1)[..., 0|0)[1}]",
    "$0[:1].expand_as($0)",
)


def _change(draft: Draft, inputs: list[ast.expr], template: str) -> None:
    """All alike."""
    filled = ast.unparse(draft.expression(template, "INPUT")).replace("INPUT", "$0")
    for made in inputs or draft.pick([]):
        draft.wrap(made, filled)


def _drop_gradients(draft: Draft) -> None:
    for node in ast.walk(draft.make_inputs):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "requires_grad_":
            draft.replace(node, node.func.value)  # type: ignore[attr-defined]


def change_every_type(draft: Draft) -> None:
    if re.search(r"_like|\.to\(.*\.to\(|\.gt\(", ast.unparse(draft.make_inputs)):
        raise LookupError("They have been changed already.")
    template = draft.pick(_TYPES)
    if "float16" not in template:
        _drop_gradients(draft)
    _change(draft, draft.inputs(), template)


def change_one_type(draft: Draft) -> None:
    _change(draft, [draft.pick(draft.inputs())], draft.pick(_TYPES))


def use_hard_values(draft: Draft) -> None:
    inputs = draft.inputs()
    _change(draft, draft.pick([inputs, [draft.pick(inputs)]]), draft.pick(_VALUES))


def change_a_layout(draft: Draft) -> None:
    _change(draft, [draft.pick(draft.inputs())], draft.pick(_LAYOUTS))


def ask_for_gradients(draft: Draft) -> None:
    _drop_gradients(draft)
    inputs = draft.inputs()
    _change(draft, draft.pick([inputs, inputs, [draft.pick(inputs)]]), "$0.requires_grad_()")


def change_a_size(draft: Draft) -> None:
    """Wherever the inputs have it."""
    calls = [each for each in ast.walk(draft.make_inputs) if isinstance(each, ast.Call)]
    makers = [each for each in calls if ast.unparse(each.func) in ("torch.randn", "torch.rand", "torch.empty")]
    sizes = [each for call in makers for each in ast.walk(call) if isinstance(each, ast.Constant)]
    old, new = draft.pick(sizes).value, draft.pick([0, 1, 1, 33, 70])
    for size in sizes:
        if size.value == old:
            size.value = new


def share_memory(draft: Draft) -> None:
    if "nested_compile_region" in ast.unparse(draft.tree):
        raise LookupError("Torch refuses operands that share memory there.")
    assignments = [each for each in draft.make_inputs.body if isinstance(each, ast.Assign)]
    first, second = draft.pick(itertools.pairwise(assignments))
    second.value = draft.expression("$0{|[:]|.mT|[0]}", ast.unparse(first.targets[0]))


def pass_a_constant_in(draft: Draft) -> None:
    """As a Python number, or as a tensor of no dimensions, which promotes types in a way of its own."""
    constant, name = draft.pick(numbers_in(draft)), draft.fresh_name("given")
    if len(results_of(draft.make_inputs)) != len(draft.parameters()):
        raise LookupError
    is_an_operand = draft.nodes(ast.BinOp, lambda each: constant in (each.left, each.right))
    forms = "{$0|torch.tensor($0)|torch.tensor($0).double()}" if is_an_operand else "$0"
    draft.replace(constant, ast.Name(name))
    draft.fn.args.args.append(ast.arg(name))
    add_results(draft.make_inputs, [draft.expression(forms, constant)])
