"""Taking down a graph before the pass gets it: as plain data, and as a copy that can be run."""

import functools
import operator
import os
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

import torch
from torch.fx import GraphModule, Node

from harness.core.graphs import Graph, Op
from harness.core.settings import COMPILE_KEY
from harness.repro.trees import flat_tensors
from harness.run.compat.annotations import nested_configs
from harness.run.compat.collectives import is_collective
from harness.run.compat.fx import LazyGraphModule
from harness.run.compat.ops import effect_of, is_view, op_name, written_arguments
from harness.run.compat.tensors import surely_contiguous, traced_bytes
from harness.run.frames import is_users
from harness.run.marks import canonical, marks_of, request_of
from harness.run.targets import Target

# Copies of a node keep its meta, so this finds a recorded op again inside a region.
STAMP = "regional_harness_op"
_SIZES = (torch.SymInt, torch.SymFloat, torch.SymBool, int, float, bool)
_DTYPES = {"float": "f", "bfloat": "bf", "int": "i", "uint": "u", "complex": "c"}


def attribute(gm: torch.nn.Module, node: Node) -> Any:
    return operator.attrgetter(str(node.target))(gm)


def bodies(gm: GraphModule, path: str = "") -> Iterator[tuple[str, GraphModule]]:
    """The graph itself, then each graph that it uses, once."""
    yield path, gm
    used = [node for node in gm.graph.nodes if node.op == "call_module" or (node.op == "get_attr" and node.users)]
    for target, child in {str(node.target): attribute(gm, node) for node in used}.items():
        if isinstance(child, GraphModule):
            yield from bodies(child, f"{path}.{target}".lstrip("."))


def record(gm: GraphModule, role: str, target: Target, call: int) -> Graph:
    ops: list[Op] = []
    stacks = set()
    storages: dict[int, int] = {}
    for path, body in {id(body): (path, body) for path, body in bodies(gm)}.values():
        for node in body.graph.nodes:
            node.meta[STAMP] = len(ops)
            ops.append(op := _op(node, len(ops), path, target))
            op.reads = _storages(node.all_input_nodes, storages)
            if op.effect:
                op.writes = _storages(written_arguments(node.target, node.args, node.kwargs), storages)
            stacks.add(node.meta.get("stack_trace") or "")
    return Graph(role, ops, lines={line for stack in stacks for _, line in _frames(stack)}, call=call)


@functools.lru_cache(maxsize=1024)
def _frames(stack_trace: str) -> list[tuple[str, str]]:
    """From the outermost: each one's path, and its FILE:LINE."""
    places = re.findall(r'File "([^"]+)", line (\d+)', stack_trace)
    return [(path, f"{os.path.basename(path)}:{line}") for path, line in places]


def _traced_at(node: Node) -> str:
    frames = _frames(node.meta.get("stack_trace") or "")
    return next((line for path, line in reversed(frames) if is_users(path)), "")


def _site(node: Node) -> str:
    if node.target is operator.getitem and node.all_input_nodes:  # it cannot leave its op
        return _site(node.all_input_nodes[0])
    modules = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack") or {}
    innermost = [str(each[0]) for each in modules.values()][-1:]
    return " ".join([*innermost, _traced_at(node)]).strip() or node.name


def take_marks_off(gm: GraphModule, graph: Graph, sites: Collection[str]) -> None:
    """The recorded ops keep theirs, which are what the program wrote, but no longer ask for a region."""
    for node in (node for _, body in bodies(gm) for node in body.graph.nodes):
        op = graph.ops[node.meta[STAMP]]
        if op.request and op.site in sites:
            op.request = None
            node.meta["custom"] = {key: each for key, each in node.meta["custom"].items() if key != COMPILE_KEY}


def note_shared_marks(gm: GraphModule, graph: Graph, owners: dict[int, tuple[object, str]]) -> None:
    """`owners` has each dict of annotations that has been met, by its id, with the first op that had it."""
    for _, body in bodies(gm):
        for node in body.graph.nodes:
            op, annotations = graph.ops[node.meta[STAMP]], node.meta.get("custom")
            # A view that is made again, and a recomputed copy, stand for the op whose dict they have.
            if annotations and op.kind == "tensor" and not is_view(node.target):
                _, first = owners.setdefault(id(annotations), (annotations, op.target))
                op.shares_marks_with = "" if first == op.target else first


def _op(node: Node, index: int, body: str, target: Target) -> Op:
    value = node.meta.get("val", node.meta.get("example_value"))
    kind = {"placeholder": "input", "get_attr": "constant", "output": "output"}.get(node.op, "tensor")
    if node.target is operator.getitem:
        kind = "item"
    elif kind == "tensor" and (isinstance(value, _SIZES) or _is_assertion(node)):
        kind = "size"
    annotations = {} if kind in ("input", "output") else node.meta.get("custom") or {}
    request = None if kind in ("input", "output") else target.request_of(node)
    arguments = [_argument(each) for each in node.args]
    arguments += [f"{name}={_argument(each)}" for name, each in node.kwargs.items()]
    return Op(
        index,
        node.name,
        kind,
        op_name(node.target),
        ", ".join(arguments),
        tuple(each.meta[STAMP] for each in node.all_input_nodes),
        _type(value),
        marks_of(annotations),
        request,
        body,
        effect_of(node),
        contiguous=all(map(surely_contiguous, flat_tensors(value))),
        numbered="seq_nr" in node.meta,
        made_by=request_of(node.meta.get("custom") or {}) if kind == "input" else None,
        gives_a_tensor=bool(flat_tensors(value)),
        own_configs=tuple(marks_of(nested_configs(node)).items()),
        nbytes=sum(map(traced_bytes, flat_tensors(value))),
        is_collective=is_collective(node.target),
        block=node.meta.get("ac_graph_id"),
        traced_at=_traced_at(node),
        site=_site(node),
    )


def _storages(nodes: Any, numbers: dict[int, int]) -> tuple[int, ...]:
    values = flat_tensors(torch.fx.map_arg(tuple(nodes), lambda node: node.meta.get("val")))
    identities = [id(each.untyped_storage()) for each in values if each.layout == torch.strided]
    return tuple(numbers.setdefault(identity, len(numbers)) for identity in identities)


def _is_assertion(node: Node) -> bool:
    return op_name(node.target).startswith(("_assert_scalar", "sym_constrain"))


def _argument(value: Any) -> str:
    if isinstance(value, Node):
        return f"{{{value.meta[STAMP]}}}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_argument, value)) + "]"
    if isinstance(value, dict):
        return "dict(" + ", ".join(f"{key}={_argument(each)}" for key, each in value.items()) + ")"
    text = op_name(value) if callable(value) else canonical(value)
    return text.replace("{", "(").replace("}", ")")


def _type(value: Any) -> str:
    if not isinstance(value, torch.Tensor):
        return str(value) if isinstance(value, _SIZES) else ""
    dtype = str(value.dtype).removeprefix("torch.")
    family = dtype.rstrip("0123456789")
    return f"{_DTYPES.get(family, family)}{dtype[len(family) :]}[{', '.join(map(str, value.shape))}]"


def snapshot(gm: GraphModule) -> GraphModule:
    """A copy that no later edit can reach. It shares the constants."""
    graph = torch.fx.Graph()
    copies: dict[Node, Node] = {}
    attributes = {}
    for node in gm.graph.nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
        if node.op in ("get_attr", "call_module"):
            value = attribute(gm, node)
            attributes[str(node.target)] = snapshot(value) if isinstance(value, GraphModule) else value
    copy = LazyGraphModule(attributes, graph)
    copy.meta = dict(gm.meta)
    return copy


class Replay:
    """Runs a snapshot node by node, and keeps in `running` the stamps of the nodes under way."""

    _boxed_call = True

    def __init__(self, gm: GraphModule, running: list[int]) -> None:
        self.gm, self.running = gm, running
        self.last_uses: dict[Node, list[Node]] = {}
        last_user = {each: node for node in gm.graph.nodes for each in (node, *node.all_input_nodes)}
        for value, user in last_user.items():
            self.last_uses.setdefault(user, []).append(value)
        for child in gm.children():
            if isinstance(child, GraphModule):
                child.forward = Replay(child, running).unboxed  # type: ignore[method-assign]

    def unboxed(self, *arguments: Any) -> Any:
        return self(list(arguments))

    def __call__(self, arguments: list[Any]) -> Any:
        values: dict[Node, Any] = dict(zip(self.gm.graph.find_nodes(op="placeholder"), arguments))
        arguments.clear()
        for node in self.gm.graph.nodes:
            if node.op == "output":
                return _filled_in(node.args[0], values.__getitem__)
            if node.op != "placeholder":
                self.running.append(node.meta.get(STAMP, -1))
                try:
                    values[node] = self._evaluate(node, values.__getitem__)
                finally:
                    self.running.pop()
            for dead in self.last_uses.get(node, ()):
                del values[dead]

    def _evaluate(self, node: Node, value_of: Callable[[Node], Any]) -> Any:
        if node.op == "get_attr":
            return attribute(self.gm, node)
        args, kwargs = _filled_in((node.args, node.kwargs), value_of)
        if node.op == "call_method":
            return getattr(args[0], str(node.target))(*args[1:], **kwargs)
        if op_name(node.target) == "tag_activation_checkpoint":
            args = (_calling_forward(args[0]), *args[1:])
        target: Any = attribute(self.gm, node) if node.op == "call_module" else node.target
        return target(*args, **kwargs)


def _filled_in(argument: Any, value_of: Callable[[Node], Any]) -> Any:
    """With plain lists and dicts, as generated code would pass, where `map_arg` gives FX's immutable ones."""
    if isinstance(argument, list):
        return [_filled_in(each, value_of) for each in argument]
    if isinstance(argument, dict):
        return {key: _filled_in(each, value_of) for key, each in argument.items()}
    if type(argument) is tuple:
        return tuple(_filled_in(each, value_of) for each in argument)
    return torch.fx.map_arg(argument, value_of)


def _calling_forward(body: Any) -> Any:
    """For an op that interprets its body's graph, and so would not go through the body's Replay."""
    graph = torch.fx.Graph()
    inputs = [graph.placeholder(node.name) for node in body.graph.find_nodes(op="placeholder")]

    def run_body(*arguments: Any) -> Any:
        return body.forward(*arguments)

    graph.output(graph.call_function(run_body, tuple(inputs)))
    caller = LazyGraphModule({}, graph)
    caller.meta = body.meta
    return caller
