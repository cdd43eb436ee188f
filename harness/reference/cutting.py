"""Cutting annotated nodes out of a graph, each region into one `call_module`."""

import contextlib
import functools
import gc
import itertools
import operator
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, GraphModule, Node

from harness.reference import internals
from harness.reference.calls import Call, calls_in
from harness.reference.memory import Memory
from harness.reference.ordering import predecessors
from harness.reference.partition import Region, in_running_order, partition
from harness.reference.symbols import SymbolSources

Labeller = Callable[[Node], Hashable | None]


class _Label(NamedTuple):
    value: Hashable
    call: Call | None


def _call_of(label: Hashable | None) -> Call:
    return label.call if isinstance(label, _Label) and label.call else Call([], [])


def cut_by_annotation(gm: GraphModule, key: str, per_call: bool = False) -> GraphModule:
    """Turn the nodes that carry each value of `key` into a `call_module`, in place.

    It takes Dynamo's graphs and AOTAutograd's. Each new node has the annotation in `meta["custom"]`, and
    returns a tuple. Nodes with equal values share a module wherever no path forces them apart.

    With `per_call`, each call of what `scope` marks gets a module of its own. That takes the call's arguments first
    and in order, then the parameters and whatever else it reads. The call's results come first among its own.
    """
    calls_by_graph = functools.cache(lambda graph: calls_in(graph.owning_module, key))

    def label_of(node: Node) -> Hashable | None:
        found = internals.annotations(node)
        if key not in found:
            return None
        return _Label(frozen(found[key]), calls_by_graph(node.graph).get(node) if per_call else None)

    for _, node in cut(gm, label_of):
        owner = node.graph.owning_module
        marked = (internals.annotations(each) for each in internals.attribute(owner, node.target).graph.nodes)
        node.meta["custom"] = {key: next(each[key] for each in marked if key in each)}
    return gm


def frozen(value: Any) -> Hashable:
    """Equal for equal annotation values."""
    if isinstance(value, Mapping):
        return frozenset((key, frozen(each)) for key, each in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(frozen, value))
    if isinstance(value, set):
        return frozenset(value)
    # The backward's annotations are deep copies, so an object that is equal only to itself goes by its type.
    plain = isinstance(value, Hashable) and (value is None or type(value).__eq__ is not object.__eq__)
    return value if plain else (type(value).__qualname__, repr(getattr(value, "__dict__", value)))


def cut(
    gm: GraphModule, label_of: Labeller, block_of: Labeller = lambda node: None, spare_memory: bool = False
) -> list[tuple[Hashable, Node]]:
    """Returns each region's label and its `call_module` node, those in the bodies of higher-order ops included."""
    calls = _cut_bodies(gm, label_of, block_of)
    before = predecessors(gm)
    for node in before:  # a call gets even the arguments that it does not read
        arguments = _call_of(label_of(node)).arguments
        before[node] += [each for each in arguments if isinstance(each, Node) and each in before]
    options = {"may_join": Memory(list(gm.graph.nodes)).allows} if spare_memory else {}
    regions = partition(before, label_of, block_of, **options)
    if regions:
        with _no_garbage_collection():
            calls += _Rebuild(gm).run(before, regions)
    return calls


@contextlib.contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """All that a rebuild makes stays alive, so collecting would only walk the growing heap again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _cut_bodies(gm: GraphModule, label_of: Labeller, block_of: Labeller) -> list[tuple[Hashable, Node]]:
    """A body goes whole into the region of a marked caller. Unmarked callers get a copy with regions of its own."""
    calls = []
    copies: dict[str, str | None] = {}
    for node in gm.graph.find_nodes(op="get_attr"):
        body = internals.attribute(gm, node.target)
        callers = [user for user in node.users if label_of(user) is None]
        if not isinstance(body, GraphModule) or not callers:
            continue
        if node.target not in copies:
            copy = _copied(body)
            inside = cut(copy, label_of, block_of)
            calls += inside
            copies[node.target] = _attach(gm, "cut_body", copy) if inside else None
        if name := copies[node.target]:
            with gm.graph.inserting_before(node):
                fetch = gm.graph.get_attr(name)
            fetch.meta = dict(node.meta)
            for caller in callers:
                caller.replace_input_with(node, fetch)
    if calls:
        gm.recompile()
    return calls


def _copied(gm: GraphModule) -> GraphModule:
    graph = Graph()
    graph.output(graph.graph_copy(gm.graph, {}))
    return _module(gm, graph)


def _module(owner: GraphModule, graph: Graph) -> GraphModule:
    used = {str(node.target) for node in graph.nodes if node.op in ("get_attr", "call_module")}
    return internals.LazyGraphModule({name: internals.attribute(owner, name) for name in used}, graph)


def _attach(gm: GraphModule, stem: str, module: GraphModule, first: int = 0) -> str:
    name = next(name for number in itertools.count(first) if not hasattr(gm, name := f"{stem}_{number}"))
    gm.add_module(name, module)
    return name


class _Rebuild:
    """Writes the graph anew in running order. Editing it in place would cost more than linear time."""

    def __init__(self, gm: GraphModule) -> None:
        self.gm, self.graph = gm, Graph()
        self.new: dict[Node, Node] = {}
        self.symbols = SymbolSources(self.graph)

    def run(self, before: dict[Node, list[Node]], regions: list[Region]) -> list[tuple[Hashable, Node]]:
        calls: list[tuple[Hashable, Node]] = []
        for node in self.gm.graph.find_nodes(op="placeholder"):
            self._copy(node)
        for unit in in_running_order(before, regions):
            if isinstance(unit, Region):
                calls.append((unit.label, self._call(unit, len(calls))))
            else:
                self._copy(unit)
        self._copy(self.gm.graph.output_node())
        self.graph.set_codegen(self.gm.graph._codegen)
        self.gm.graph = self.graph
        return calls

    def _copy(self, node: Node) -> Node:
        self.new[node] = self.graph.node_copy(node, lambda each: self.new.get(each) or self._copy(each))
        self.symbols.offer(self.new[node])
        return self.new[node]

    def _call(self, region: Region, number: int) -> Node:
        members, body = set(region.nodes), Graph()
        read = dict.fromkeys(each for node in region.nodes for each in node.all_input_nodes if each not in members)
        scoped = _call_of(region.label)
        others = [each for each in read if each.op != "get_attr" or not _stays_inside(self.gm, each)]
        inputs = [*scoped.arguments, *(each for each in others if each not in scoped.arguments)]
        arguments = [self.new.get(each) or self._copy(each) if isinstance(each, Node) else each for each in inputs]
        arguments += self.symbols.missing_for([each for each in arguments if isinstance(each, Node)])
        placeholders = [_placeholder(body, each) for each in arguments]
        inside = dict(zip(inputs, placeholders))
        for node in (*(each for each in read if each not in inside), *region.nodes):
            inside[node] = body.node_copy(node, inside.__getitem__)
        outputs = [node for node in scoped.results if node in members]
        outputs += [node for node in region.nodes if node.users.keys() - members and node not in scoped.results]
        outputs += self.symbols.hidden_in(region.nodes, outputs)
        body.output(tuple(inside[node] for node in outputs))
        call = self.graph.call_module(_attach(self.gm, "region", _module(self.gm, body), number), tuple(arguments))
        for key in ("val", "example_value"):
            if any(key in node.meta for node in region.nodes):
                call.meta[key] = tuple(node.meta.get(key) for node in outputs)
        for at, node in enumerate(outputs):
            self.new[node] = item = self.graph.call_function(operator.getitem, (call, at))
            item.meta = _value_meta(node)
            self.symbols.offer(item)
        return call


def _stays_inside(gm: GraphModule, node: Node) -> bool:
    """A body belongs to the region. A tensor is passed in: it may change, and a saved region would lose it."""
    return not isinstance(internals.attribute(gm, node.target), torch.Tensor) or "val" not in node.meta


def _placeholder(body: Graph, like: Any) -> Node:
    node = body.placeholder(like.name if isinstance(like, Node) else "constant")
    node.target, node.meta = node.name, _value_meta(like) if isinstance(like, Node) else {}
    return node


def _value_meta(node: Node) -> dict[str, Any]:
    """What describes the value, and nothing about the op that made it."""
    return {key: node.meta[key] for key in ("val", "example_value", "tensor_meta") if key in node.meta}
