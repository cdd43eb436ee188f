"""Smaller and plainer versions of a program. A version may be invalid; running it in eager decides."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any

from harness.program.model import Block, Input, Program, Statement, Step, Value, steps_in
from harness.program.tidy import tidied

Body = tuple[Statement, ...]
_PLAIN_MARK: dict[str, Any] = {"kind": "mark", "header": "annotate(MARK)", "features": frozenset({"mark"})}
_PLAIN_INPUT: dict[str, Any] = {"role": "argument", "layout": "contiguous", "finite": True, "values": "normal"}


def rewritten(program: Program, rewrite: Callable[[Statement], Body]) -> Program:
    """Replace each statement, innermost first, by what `rewrite` gives."""

    def visit(body: Body) -> Body:
        inner = (replace(each, body=visit(each.body)) if isinstance(each, Block) else each for each in body)
        return tuple(new for each in inner for new in rewrite(each))

    functions = tuple(replace(each, body=visit(each.body)) for each in program.functions)
    return replace(program, body=visit(program.body), functions=functions)


def renamed(program: Program, names: dict[str, str]) -> Program:
    def final(name: str) -> str:
        return final(names[name]) if name in names else name

    program = rewritten(
        program, lambda s: (replace(s, operands=tuple(map(final, s.operands))) if isinstance(s, Step) else s,)
    )
    functions = tuple(replace(each, returns=final(each.returns)) for each in program.functions)
    return replace(program, outputs=tuple(map(final, program.outputs)), functions=functions)


def values_of(program: Program) -> dict[str, Value]:
    values = [each.value for each in program.inputs] + [v for step in program.steps() for v in step.results]
    values += [each for function in program.functions for each in function.parameters]
    return {each.name: each for each in values}


def without_steps(program: Program, doomed: Collection[Step], bypass: bool) -> Program:
    """Their readers get an operand of the same type if `bypass`, and otherwise a new input."""
    values, identities = values_of(program), set(map(id, doomed))
    top_level = set(map(id, steps_in(program.body)))
    read = {name for step in program.steps() if id(step) not in identities for name in step.operands}
    grad = any(each.grad for each in program.inputs)
    names, inputs, outputs = {}, list(program.inputs), list(program.outputs)
    for step in doomed:
        for result in step.results:
            alike = [n for n in step.operands if (values[n].shape, values[n].dtype) == (result.shape, result.dtype)]
            if alike and (bypass or id(step) not in top_level):
                names[result.name] = alike[0]
                read.update(alike[:1] if result.name in read else ())
                continue
            outputs = [name for name in outputs if name != result.name]
            if result.dtype != "size":
                shape = tuple(5 if "u" in str(size) else size for size in result.shape)
                inputs.append(Input(replace(result, shape=shape), grad and result.is_float))
    smaller = renamed(
        rewritten(
            replace(program, inputs=tuple(inputs), outputs=tuple(outputs)),
            lambda s: () if id(s) in identities else (s,),
        ),
        names,
    )
    # What only the deleted steps read becomes an output, or tracing would drop it too.
    still_read = {*smaller.outputs, *(name for step in smaller.steps() for name in step.operands)}
    freed = {name for step in doomed for name in step.operands} - still_read
    loose = [v.name for step in steps_in(smaller.body) for v in step.results if v.name in freed and v.dtype != "size"]
    given = [each.value.name for each in smaller.inputs if each.role == "argument"]
    return tidied(replace(smaller, outputs=(*smaller.outputs, *loose) or tuple(given[:1])))


def with_outputs(program: Program, outputs: tuple[str, ...]) -> Program:
    """Keep only what these outputs, and steps with no result, need."""
    needed, dead = set(outputs), set()
    for step in reversed(list(steps_in(program.body))):
        if not step.results or any(each.name in needed for each in step.results):
            needed.update(step.operands)
        else:
            dead.add(id(step))
    return tidied(rewritten(replace(program, outputs=outputs), lambda s: () if id(s) in dead else (s,)))


def plainer_structure(program: Program) -> Iterator[Program]:
    for block in _blocks(program):
        yield _swapped(program, block, block.body)
        if "mark" in block.features and block.header != _PLAIN_MARK["header"]:
            yield _swapped(program, block, (replace(block, **_PLAIN_MARK),))
        if "selective" in block.features:
            yield _swapped(program, block, (replace(block, header="", features=frozenset({"checkpoint"})),))
    functions = {each.name: each for each in program.functions}
    for step in program.steps():
        for function in (functions[name] for name in step.uses if name in functions):
            if sum(function.name in each.uses for each in program.steps()) == 1:
                names = {each.name: operand for each, operand in zip(function.parameters, step.operands)}
                inlined = _swapped(program, step, function.body)
                yield renamed(inlined, {**names, step.results[0].name: function.returns})


def plainer_ops(program: Program) -> Iterator[Program]:
    """Ops that matter to the bug stay. The others become `sin`, or `add` where they join two values."""
    values = values_of(program)
    for step in program.steps():
        if len(step.results) != 1 or not step.results[0].is_float:
            continue
        result = step.results[0]
        alike = [n for n in step.operands if (values[n].shape, values[n].dtype) == (result.shape, result.dtype)]
        if alike and step.op != "sin":
            yield _swapped(program, step, (Step("sin", "torch.sin({0})", (alike[0],), step.results),))
        if len(alike) > 1 and step.op != "add":
            yield _swapped(program, step, (Step("add", "{0} + {1}", tuple(alike[:2]), step.results),))


def disconnected(program: Program) -> Iterator[Program]:
    """With a new input in place of one op's result, for all that read it. The op stays, as an output."""
    read = {name for step in steps_in(program.body) for name in step.operands}
    grad = any(each.grad for each in program.inputs)
    for value in (each for step in steps_in(program.body) for each in step.results):
        if value.name in read and value.is_float and not value.is_data_dependent:
            fresh = replace(value, name=f"{value.name}_")
            outputs = (*program.outputs, value.name)
            changed = renamed(program, {value.name: fresh.name})
            yield replace(changed, inputs=(*program.inputs, Input(fresh, grad)), outputs=outputs)


def plainer_inputs(program: Program) -> Iterator[Program]:
    for key, value in program.settings:
        rest = tuple(each for each in program.settings if each[0] != key)
        if key != "marking" and not (key == "config" and _needs_config(program)):
            yield replace(program, settings=rest)
        elif key == "config":
            needed = {name: each for name, each in value.items() if not name.startswith("torch._functorch")}
            yield replace(program, settings=(*rest, (key, needed)))
    for change in (_PLAIN_INPUT, *({key: value} for key, value in _PLAIN_INPUT.items()), {"grad": False}):
        yield replace(program, inputs=tuple(each if each.layer else replace(each, **change) for each in program.inputs))
    yield _retyped(program, lambda v: replace(v, dtype="float32") if v.is_float else v)
    if "dynamic" not in dict(program.settings):
        yield _retyped(program, lambda v: replace(v, shape=tuple(_fixed(size) for size in v.shape)))
    yield _retyped(program, lambda v: v if v.dtype in ("size", "layer") else replace(v, shape=(4, 4)))
    yield _retyped(program, lambda v: replace(v, shape=tuple(size or 4 for size in v.shape)))


def breaks_a_contract(program: Program) -> bool:
    """Higher-order ops forbid aliasing, though eager does not always notice."""
    strict = {each.name: each for each in program.functions if not each.name.startswith("helper")}
    returns_input = any(parameter.name == each.returns for each in strict.values() for parameter in each.parameters)
    calls = [step for step in program.steps() if strict.keys() & set(step.uses)]
    return returns_input or any(len(set(step.operands)) < len(step.operands) for step in calls)


def _needs_config(program: Program) -> bool:
    """Without their configs these give findings of another kind, which would pass for the same."""
    return any(step.features & {"random", "data_dependent", "while_loop", "scan"} for step in program.steps())


def _fixed(size: int | str) -> int | str:
    return size if isinstance(size, int) or "u" in size else eval(size, {"n": 9})


def _retyped(program: Program, change: Callable[[Value], Value]) -> Program:
    program = rewritten(
        program, lambda s: (replace(s, results=tuple(map(change, s.results))) if isinstance(s, Step) else s,)
    )
    functions = tuple(replace(each, parameters=tuple(map(change, each.parameters))) for each in program.functions)
    inputs = tuple(each if each.source else replace(each, value=change(each.value)) for each in program.inputs)
    return replace(program, inputs=inputs, functions=functions)


def _swapped(program: Program, old: Statement, new: Body) -> Program:
    return rewritten(program, lambda each: new if each == old else (each,))


def _blocks(program: Program) -> Iterator[Block]:
    pending = [*program.body, *(each for function in program.functions for each in function.body)]
    while pending:
        if isinstance(statement := pending.pop(0), Block):
            yield statement
            pending += statement.body


def remarked(program: Program, is_marked: Callable[[], bool]) -> Program:
    """Without its own marks, and with one round each step for which `is_marked` says so."""

    def remark(statement: Statement) -> Body:
        if isinstance(statement, Block):
            return statement.body if statement.kind in ("mark", "decorator") else (statement,)
        return (Block(body=(statement,), **_PLAIN_MARK),) if is_marked() else (statement,)

    return rewritten(program, remark)


def on_two_threads(program: Program) -> Program:
    settings = dict(program.settings)
    settings["config"] = {**settings.get("config", {}), "torch._inductor.config.cpp.threads": 2}
    return replace(program, settings=tuple(settings.items()))


def with_inductors_own_draws(program: Program) -> Program:
    settings = dict(program.settings)
    config = {name: value for name, value in settings.pop("config", {}).items() if "fallback_random" not in name}
    if config:
        settings["config"] = config
    return replace(program, settings=tuple(settings.items()))
