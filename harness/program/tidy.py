"""Dropping what a program no longer uses."""

from dataclasses import replace

from harness.program.model import Block, Program, Statement, steps_in


def tidied(program: Program) -> Program:
    """Without empty blocks, uncalled functions and unread inputs. Unread results stay: dead code is a feature."""
    body = _without_empty_blocks(program.body)
    called = {name for step in steps_in(body) for name in step.uses}
    functions = []
    for function in reversed(program.functions):  # a function is defined before those that call it
        if function.name in called:
            functions.append(replace(function, body=_without_empty_blocks(function.body)))
            called.update(name for step in steps_in(function.body) for name in step.uses)
    read = {*program.outputs, *(name for step in steps_in(body) for name in step.operands)}
    inputs = tuple(each for each in program.inputs if each.value.name in read)
    shared = tuple(each for each in program.definitions if each[0] in called)
    return replace(program, inputs=inputs, body=body, functions=tuple(reversed(functions)), definitions=shared)


def _without_empty_blocks(body: tuple[Statement, ...]) -> tuple[Statement, ...]:
    pruned = (replace(s, body=_without_empty_blocks(s.body)) if isinstance(s, Block) else s for s in body)
    return tuple(s for s in pruned if not isinstance(s, Block) or s.body)
