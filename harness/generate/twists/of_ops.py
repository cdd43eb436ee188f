"""Twists of what a case computes."""

import ast

from harness.generate.twists.draft import Draft, called, lines_of
from harness.program.text import add_results, results_of

_OPERATORS = {
    ast.Add: "torch.add($0, $1, alpha={3|-1|0|0.5})",
    ast.Sub: "torch.sub($0, $1, alpha={3|-1|0|0.5})",
    ast.Div: "torch.div($0, $1, rounding_mode={'floor'|'trunc'})",
}
_KEYWORDS = {
    "alpha={3|-1|0|0.5}": "add add_ sub sub_ rsub index_add index_add_ addmm baddbmm addmv",
    "beta={0|2|-1}": "addmm baddbmm addmv addr",
    "value={0|0.5|-3}": "addcmul addcdiv",
    "dtype={dtype}": "sum mean prod nansum cumsum cumprod softmax log_softmax vector_norm norm ones_like zeros_like"
    " full_like ones zeros arange",
    "keepdim=True": "sum mean prod amax amin argmax argmin any all var std max min logsumexp",
    "correction={0|2|0.5}": "var std var_mean std_mean",
    "rounding_mode={'floor'|'trunc'}": "div",
    "decimals={1|-1}": "round",
    "descending=True": "sort argsort",
    "largest=False": "topk",
    "reduce={'add'|'multiply'}": "scatter scatter_",
    "copy=True": "to",
    "memory_format=torch.{contiguous_format|channels_last}": "clone to ones_like zeros_like full_like",
}
_SIBLINGS = (
    "sin cos tanh sigmoid relu neg abs clone exp sign",
    "sum mean amax amin prod argmax argmin any",
    "add sub mul maximum minimum div",
    "softmax log_softmax cumsum logsumexp",
)
_TAKE_A_VALUE = ("full", "full_like", "fill_", "scatter", "masked_fill", "masked_fill_", "clamp", "where", "mul", "add")
_PRODUCERS = (
    "$0{.flip(0)|.flip(-1)|.roll(1, -1)|.mT.contiguous().mT|.clone()|.neg()|.abs()|.mul(3)|.add($0)}",
    "{torch.cat([$0[1:], $0[:1]])|$0[:1].expand_as($0)|F.pad($0, (1, -1))|torch.stack([$0, $0], -1)[..., 1]}",
)
_CONSUMERS = "$0{{reduced}|{unary}|{unary}|.double()|.flatten()|.flip(0)|.mT.contiguous()|.div(2)|.long()}"


def add_a_keyword(draft: Draft) -> None:
    """Inductor's patterns ignore the keywords that they do not name."""

    def keywords_for(call: ast.Call) -> list[str]:
        return [keyword for keyword, names in _KEYWORDS.items() if called(call) in names.split()]

    operators = draft.nodes(ast.BinOp, lambda each: type(each.op) in _OPERATORS)
    node = draft.pick([*operators, *draft.nodes(ast.Call, keywords_for)])
    if isinstance(node, ast.BinOp):
        draft.replace(node, draft.expression(_OPERATORS[type(node.op)], node.left, node.right))
    elif isinstance(node, ast.Call):
        name, _, value = draft.pick(keywords_for(node)).partition("=")
        others = [each for each in node.keywords if each.arg != name]
        node.keywords = [*others, ast.keyword(name, draft.expression(value))]


def numbers_in(draft: Draft) -> list[ast.Constant]:
    """Those that are values, as far as the text can tell, and not sizes or axes."""
    operands = [side for each in draft.nodes(ast.BinOp) for side in (each.left, each.right)]
    operands += [side for each in draft.nodes(ast.Compare) for side in each.comparators]
    operands += [each.args[-1] for each in draft.nodes(ast.Call) if each.args and called(each) in _TAKE_A_VALUE]
    return draft.nodes(ast.Constant, lambda each: type(each.value) is float or each in operands)


def use_an_awkward_constant(draft: Draft) -> None:
    draft.replace(draft.pick(numbers_in(draft)), draft.expression("{awkward}"))


def take_other_axes(draft: Draft) -> None:
    """Where sizes are equal, a rule cannot tell from the shapes."""
    call = draft.pick(draft.nodes(ast.Call, lambda each: called(each) in ("permute", "transpose")))
    if called(call) == "permute":
        draft.chance.shuffle(call.args)
    else:
        call.args[-1] = draft.expression("{0|1|-1|-2}")


def swap_an_op(draft: Draft) -> None:
    families = {name: each.split() for each in _SIBLINGS for name in each.split()}
    function = draft.pick(draft.nodes(ast.Call, lambda each: called(each) in families)).func
    function.attr = draft.pick(families[function.attr])  # type: ignore[attr-defined]


def write_afterwards(draft: Draft) -> None:
    """To an operand or a result, inside the last mark or after it. What took it for a copy now shares the write."""
    blocks = [each for each in draft.fn.body[-2:-1] if isinstance(each, ast.With)]
    write = draft.statements(
        "$0{.add_(1)|.add_(1)|.neg_()|[0].zero_()|.add_($0.flip(0))}", draft.pick(draft.variables())
    )
    if blocks and draft.chance.random() < 0.7:
        blocks[0].body += write
    else:
        draft.fn.body[-1:-1] = write


def name_an_intermediate(draft: Draft) -> str:
    """It gets a statement of its own, so that other twists can come between it and its reader."""
    lines = [each for each in lines_of(draft.fn) if isinstance(each.statement, ast.Assign)]
    places = [(line, node) for line in lines for node in _computed_in(line.statement.value)]  # type: ignore[attr-defined]
    line, node = draft.pick(places)
    name = draft.fresh_name("part")
    draft.replace(node, ast.Name(name))
    line.body.insert(line.at, *draft.statements("$0 = $1", name, node))
    return name


def _computed_in(value: ast.expr) -> list[ast.expr]:
    inner = (each for each in ast.walk(value) if each is not value)
    return [each for each in inner if isinstance(each, ast.Call | ast.BinOp) and _reads_a_variable(each)]


def _reads_a_variable(node: ast.expr) -> bool:
    return any(isinstance(each, ast.Name) for each in ast.walk(node))


def return_an_intermediate(draft: Draft) -> None:
    add_results(draft.fn, [ast.Name(name_an_intermediate(draft))])


def use_a_value_twice(draft: Draft) -> None:
    name, result = name_an_intermediate(draft), draft.fresh_name("again")
    draft.pick(each for each in draft.fn.body[-2:-1] if isinstance(each, ast.With)).body += draft.statements(
        f"$1 = {_CONSUMERS}", name, result
    )
    add_results(draft.fn, [ast.Name(result)])


def add_a_producer(draft: Draft) -> None:
    """An op that reads an input cannot be fused with anything before it."""
    parameters = draft.parameters()
    reads = draft.nodes(ast.Name, lambda each: each.id in parameters and isinstance(each.ctx, ast.Load))
    draft.wrap(draft.pick(reads), draft.pick(_PRODUCERS))


def add_a_consumer(draft: Draft) -> None:
    results = {each.id for each in results_of(draft.fn) if isinstance(each, ast.Name)}
    last = draft.nodes(ast.Assign, lambda each: ast.unparse(each.targets[0]) in results)
    draft.wrap(draft.pick(last).value, _CONSUMERS)


def write_the_result_into_an_input(draft: Draft) -> None:
    statement = draft.pick(draft.nodes(ast.Assign))
    draft.wrap(statement.value, "$1.{copy_|add_}($0)", draft.pick(draft.parameters()))
