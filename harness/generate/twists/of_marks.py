"""Twists of where a case's marks stand, and of what is round them."""

import ast
import copy
import re

from harness.generate.twists.draft import Draft, lines_of
from harness.generate.twists.of_inputs import ask_for_gradients
from harness.generate.twists.of_ops import name_an_intermediate, numbers_in
from harness.program.text import function_named, results_of

_OTHER_MARKS = (
    {"compile_with_inductor": {"inductor_region": 1}},
    {"compile_with_inductor": {"inductor_configs": {"max_fusion_size": 2}}},
    {"compile_with_inductor": 0},
)
_SETTINGS: tuple[dict[str, object], ...] = (
    {"entry": "make_fx"},
    {"entry": "export"},
    {"entry": "reload"},
    {"partitioner": "min_cut"},
    {"entry": "compile", "dynamic": True},
    {"entry": "compile", "dynamic": True},
)


def move_an_edge(draft: Draft) -> None:
    """Inductor then gets inputs that are views, aliases or constants, and results that were intermediates."""
    name = name_an_intermediate(draft)
    line = draft.pick(
        each for each in lines_of(draft.fn) if each.statement in draft.marks() and _sets(each.statement, name)
    )
    mark = line.statement
    assert isinstance(mark, ast.With)
    edge = 1 + next(at for at, each in enumerate(mark.body) if _sets(each, name))
    before, after = mark.body[:edge], mark.body[edge:] or draft.pick([])
    other = ast.With(_annotating(_OTHER_MARKS[0]), after)
    halves = [*before, ast.With(mark.items, after)], [ast.With(mark.items, before), *after]
    line.body[line.at : line.at + 1] = draft.pick([*halves, halves[0], [ast.With(mark.items, before), other]])


def _sets(statement: ast.stmt, name: str) -> bool:
    return any(isinstance(each, ast.Assign) and ast.unparse(each.targets[0]) == name for each in ast.walk(statement))


def _annotating(mark: object) -> list[ast.withitem]:
    return [ast.withitem(ast.parse(f"annotate({mark!r})", mode="eval").body)]


def mark_a_statement(draft: Draft) -> None:
    line = draft.pick(each for each in draft.lines() if isinstance(each.statement, ast.Assign | ast.Return))
    line.body[line.at] = ast.With(_annotating(draft.pick(_OTHER_MARKS)), [line.statement])


def drop_a_mark(draft: Draft) -> None:
    marks = draft.marks()
    line = draft.pick(each for each in draft.lines() if len(marks) > 1 and each.statement in marks)
    line.body[line.at : line.at + 1] = line.statement.body  # type: ignore[attr-defined]


def _call_through(draft: Draft, template: str) -> ast.FunctionDef:
    """A new `fn` has this body, in which `$0` is the old one and `$1` its arguments. Returns the old one."""
    inner, parameters = function_named(draft.tree, "fn"), ", ".join(draft.parameters())
    inner.name = draft.fresh_name("block")
    outer = ast.parse(f"def fn({parameters}): pass").body[0]
    outer.body = draft.statements(template, inner.name, parameters)  # type: ignore[attr-defined]
    draft.tree.body.insert(draft.tree.body.index(inner) + 1, outer)
    return inner


def _writes(draft: Draft) -> bool:
    code = (each for each in draft.tree.body if getattr(each, "name", "make_inputs") != "make_inputs")
    return any(re.search(r"[a-z]_\(|\] \+?= |out=", ast.unparse(each)) for each in code)


def _require_no_write(draft: Draft) -> None:
    if _writes(draft):
        raise LookupError("Torch does not support that in a body that it may run again.")


def hand_the_writes_to_inductor(draft: Draft) -> None:
    """Under the other entry points, the writes to inputs are taken out of the graph before the pass gets it."""
    if not _writes(draft) or "graph_break" in ast.unparse(draft.tree):
        raise LookupError("It has no write, or cannot be one graph.")
    draft.add_settings(entry="make_fx")


def put_in_a_checkpoint(draft: Draft) -> None:
    _require_no_write(draft)
    if "requires_grad" not in ast.unparse(draft.tree):
        ask_for_gradients(draft)
    _call_through(draft, "return checkpoint($0, $1, use_reentrant=False)")


def put_in_a_nested_region(draft: Draft) -> None:
    """Torch inlines one that is called only once, and refuses one that returns views."""
    _require_no_write(draft)
    for result in results_of(draft.fn):
        draft.wrap(result, "$0.clone()")
    inner = _call_through(draft, "return $0($1), $0($1)")
    inner.decorator_list.append(draft.expression("torch.compiler.nested_compile_region"))


def repeat_with_another_constant(draft: Draft) -> None:
    """As two regions, of which the second must not get the first one's code."""
    constant = draft.pick(each for each in numbers_in(draft) if each in ast.walk(draft.fn))
    twin = copy.deepcopy(function_named(draft.tree, "fn"))
    twin.name = draft.fresh_name("twin")
    draft.wrap(constant, "{$0 + 1|-$0|float($0)|$0 * 1.001}")
    for mark in (each for each in draft.marks() if each in ast.walk(draft.fn)):
        mark.items = _annotating(_OTHER_MARKS[0])
    inner = _call_through(draft, f"return {twin.name}($1), $0($1)")
    draft.tree.body.insert(draft.tree.body.index(inner), twin)


def call_under_autocast(draft: Draft) -> None:
    """After a graph break the case is traced with autocast already on, and not as a part of its graph."""
    if not re.search(r" @ |mm\(|matmul|linear|conv|attention", ast.unparse(draft.tree)):
        raise LookupError("Autocast changes none of its ops.")
    if "requires_grad" not in ast.unparse(draft.tree) and draft.chance.random() < 0.7:
        ask_for_gradients(draft)
    if draft.chance.random() < 0.5:
        draft.pick(draft.marks()).items.append(ast.withitem(draft.expression("torch.autocast('cpu', enabled=False)")))
    if draft.chance.random() < 0.5:
        _call_through(draft, "torch._dynamo.graph_break()\nreturn $0($1)")
        draft.add_settings(entry="compile")
    _call_through(draft, "with torch.autocast('cpu', torch.bfloat16):\n    return $0($1)")


def change_the_settings(draft: Draft) -> None:
    if "graph_break" in ast.unparse(draft.tree):  # which no other entry point allows
        draft.add_settings(entry="compile")
    draft.add_settings(**draft.pick(_SETTINGS))
