"""Which call of a scoped module or function each node belongs to.

Annotations do not say, so `scope` notes it on Dynamo's nodes while they are traced. The notes are plain data.
"""

import inspect
import itertools
from dataclasses import dataclass, field
from typing import Any

from torch.fx import GraphModule, Node

from harness.reference import internals

_CALLS, _GIVES = "scope_calls", "scope_gives"
_numbers = itertools.count()


@dataclass(eq=False)
class Call:
    arguments: list[Any]  # nodes and constants; None for one that the graph does not hold
    results: list[Node]
    nodes: list[Node] = field(default_factory=list)


def note_the_start(context: Any) -> None:
    """Dynamo runs this and the next as it traces `scoping._call`, whose variables they read."""
    frame = internals.TracedFrame(context)
    frame.notes["last node"] = next(iter(reversed(frame.graph.nodes)), None)


def note_the_end(context: Any) -> None:
    frame, number = internals.TracedFrame(context), next(_numbers)
    keywords = frame.keywords("kwargs")
    order = _parameter_names(frame.function("function"))
    ordered = sorted(keywords, key=lambda name: order.index(name) if name in order else len(order))
    arguments = frame.leaves("args") + [leaf for name in ordered for leaf in keywords[name]]
    constants = tuple(None if isinstance(each, Node) else each for each in arguments)
    for role, values in (("argument", arguments), ("result", frame.leaves("result"))):
        for position, value in enumerate(values):
            if isinstance(value, Node):
                value.meta[_GIVES] = (*value.meta.get(_GIVES, ()), (number, role, position))
    keys = tuple(frame.keywords("marks"))
    for node in itertools.takewhile(lambda each: each is not frame.notes["last node"], reversed(frame.graph.nodes)):
        node.meta[_CALLS] = (*node.meta.get(_CALLS, ()), (number, keys, constants))  # the innermost comes first


def _parameter_names(function: Any) -> list[str]:
    return list(inspect.signature(function).parameters) if function else []


def calls_in(gm: GraphModule, key: str) -> dict[Node, Call]:
    """For each node that carries `key`, the innermost call that a scope with that key is round."""
    origins = internals.dynamo_nodes_behind(gm)
    calls: dict[int, Call] = {}
    for node, origin in origins.items():
        if key in internals.annotations(node) and node.op != "placeholder":
            for number, _, constants in [each for each in origin.meta.get(_CALLS, ()) if key in each[1]][:1]:
                calls.setdefault(number, Call(list(constants), [])).nodes.append(node)
    results: dict[int, dict[int, Node]] = {number: {} for number in calls}
    for node, origin in origins.items():  # of the nodes that one op has become, the last gives its value
        for number, role, position in origin.meta.get(_GIVES, ()):
            if number in calls and role == "argument":
                calls[number].arguments[position] = node
            elif number in calls:
                results[number][position] = node
    for number, call in calls.items():
        call.results = [node for _, node in sorted(results[number].items())]
    return {node: call for call in calls.values() for node in call.nodes}
