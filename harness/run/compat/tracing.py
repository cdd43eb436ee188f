"""What a tracer is doing just now, by its frames and by Dynamo's translators."""

import linecache
from types import FrameType
from typing import Any

from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.fx import GraphModule, Interpreter, Node

from harness.run.frames import Site, is_users

_RUN_NODE = Interpreter.run_node.__code__


class StaleError(Exception):
    """Torch has renamed something that is read here."""


def dynamos_site(tracer: Any) -> Site | None:
    """The user's lines that Dynamo is at, or None if the tracer is not Dynamo's."""
    if not type(tracer).__module__.startswith("torch._dynamo.output_graph"):
        return None
    lines = []
    try:
        translator = tracer.output_graph.current_tx
        while translator:
            lines.append((translator.f_code.co_filename, translator.lineno))
            translator = translator.parent
    except AttributeError as error:
        raise StaleError(error) from None
    return tuple(line for line in reversed(lines) if is_users(line[0]))


def traces_a_body(tracer: Any) -> bool:
    """Of a higher-order op. Dynamo is back at that op's call when it makes the body's output."""
    try:
        return tracer.parent is not None
    except AttributeError as error:
        raise StaleError(error) from None


def runs_a_graph(frame: FrameType) -> bool:
    """As an interpreter, or as its generated code."""
    code = frame.f_code
    is_generated = code.co_name == "forward" and code.co_filename.startswith("<")
    return code is _RUN_NODE or (is_generated and isinstance(frame.f_locals.get("self"), GraphModule))


def running_node(frame: FrameType) -> Node | None:
    """None if the graph has been edited since its code was generated."""
    code = frame.f_code
    if code is _RUN_NODE:
        return frame.f_locals[code.co_varnames[1]]
    name = linecache.getline(code.co_filename, frame.f_lineno, frame.f_globals).partition("=")[0].partition(":")[0]
    return next((node for node in frame.f_locals["self"].graph.nodes if node.name == name.strip()), None)


def op_to_functionalize(frame: FrameType) -> Any:
    code = frame.f_code
    if code.co_name != "__torch_dispatch__":
        return None
    mode, op = (frame.f_locals.get(name) for name in code.co_varnames[:2])
    return op if isinstance(mode, FunctionalTensorMode) else None


def writes(op: Any) -> bool:
    return op._schema.is_mutable
