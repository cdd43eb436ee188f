"""What a program exercises, read off its structure."""

import itertools
from collections.abc import Iterator

from harness.program.model import Block, Program, Statement, Step, steps_in


def features_of(program: Program) -> set[str]:
    found = {name for statement, _ in _placed(program) for name in statement.features}
    settings = dict(program.settings)
    found.update(settings[key] for key in ("entry", "partitioner") if key in settings)
    found.update("more_recompute" for name in settings.get("config", ()) if name.startswith("torch._functorch"))
    values = [each.value for each in program.inputs] + [each for step in program.steps() for each in step.results]
    tensors = [each for each in values if each.dtype not in ("size", "layer")]
    names = {"int64": "integers", "int32": "integers", "bool": "booleans"}
    found.update(names.get(each.dtype, each.dtype) for each in tensors if each.dtype != "float32")
    marks = list(mark_shapes(program))
    facts = {
        "dynamic": settings.get("dynamic"),
        "sibling_pass": "marking" in settings,
        "inference": not any(each.grad for each in program.inputs),
        "strided": any(each.layout != "contiguous" for each in program.inputs),
        "odd_inputs": any(each.values != "normal" for each in program.inputs),
        "selective_decompose": any("selective_decompose" in name for name in settings.get("config", ())),
        "non_finite": any(not each.finite for each in program.inputs),
        "module": any(each.role != "argument" for each in program.inputs),
        "empty": any(0 in each.shape for each in tensors),
        "zero_dim": any(not each.shape for each in tensors),
        "one_op": any(ops == 1 for ops, _, _ in marks),
        "long": any(ops >= 16 for ops, _, _ in marks),
        "wide": any(max(inputs, outputs) >= 8 for _, inputs, outputs in marks),
    }
    return found | {name for name, holds in facts.items() if holds}


def placements_of(program: Program) -> set[str]:
    """Each feature with where it stands: inside a mark, around one, or across the edge of one."""
    marked = {v.name for step, inside in _placed(program) if inside and isinstance(step, Step) for v in step.results}
    with_marks = {each.name for each in program.functions if _holds_mark(each.body)}
    read_inside = {name for s, inside in _placed(program) if inside and isinstance(s, Step) for name in s.operands}
    found: set[str] = set()
    for statement, inside in _placed(program):
        places = {"inside"} if inside else set()
        calls_a_mark = isinstance(statement, Step) and with_marks.intersection(statement.uses)
        if calls_a_mark or (isinstance(statement, Block) and _holds_mark(statement.body)):
            places.add("around")
        for step in steps_in((statement,)):
            feeds = read_inside.intersection([*(each.name for each in step.results), *step.operands])
            if not inside and (feeds or marked.intersection(step.operands)):
                places.add("across")
        found.update(f"{name} {place}" for name in statement.features for place in places)
    return found


def mark_shapes(program: Program) -> Iterator[tuple[int, int, int]]:
    """The ops, inputs and outputs of each marked block."""
    everything = program.steps()
    for block, _ in _placed(program):
        if isinstance(block, Block) and "mark" in block.features:
            steps = list(steps_in(block.body))
            defined = {each.name for step in steps for each in step.results}
            inside = {id(step) for step in steps}
            later = {name for step in everything if id(step) not in inside for name in step.operands}
            read = {name for step in steps for name in step.operands}
            yield len(steps), len(read - defined), len(defined & {*later, *program.outputs})


def pairs_of(features: set[str]) -> list[tuple[str, str]]:
    return list(itertools.combinations_with_replacement(sorted(features), 2))


def _placed(program: Program) -> Iterator[tuple[Statement, bool]]:
    """Each statement, and whether a mark is round it."""

    def visit(body: tuple[Statement, ...], inside: bool) -> Iterator[tuple[Statement, bool]]:
        for statement in body:
            yield statement, inside
            if isinstance(statement, Block):
                yield from visit(statement.body, inside or "mark" in statement.features)

    yield from visit(program.body, False)
    for function in program.functions:
        yield from visit(function.body, "annotate_fn" in function.decorator)


def _holds_mark(body: tuple[Statement, ...]) -> bool:
    return any(isinstance(each, Block) and ("mark" in each.features or _holds_mark(each.body)) for each in body)
