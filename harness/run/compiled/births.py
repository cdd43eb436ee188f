"""Where each node was born: what was running when it was made. It is read off the call stack, and no metadata."""

import contextlib
import itertools
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any
from unittest import mock

from torch.fx import Graph, GraphModule, Node, Tracer, map_arg
from torch.fx.proxy import TracerBase

from harness.run.compat import tracing
from harness.run.compat.autograd import (
    Engine,
    around_each_backward,
    around_each_custom_function,
    checkpoint_role,
    last_autograd_number,
    running_backward,
)
from harness.run.compat.ops import is_view, op_name
from harness.run.compiled.graphs import STAMP, attribute
from harness.run.frames import Site, is_users, stack

# Copies of a node keep its meta, and so its number.
_NUMBER = "regional_harness_birth"
_numbers = itertools.count()
Path = tuple[int, ...]  # of ops in a graph: the higher-order ones round a node, and then the node


@dataclass(frozen=True)
class Origin:
    site: Site  # from the graph's start, so that a body's holds for each of its callers
    call: tuple[int, ...]  # the same for all nodes that one call of an op became
    formula: str = ""  # in a backward, as `Engine.formula` has it
    is_added: bool = False  # by torch, before or after the program
    is_unlinked: bool = False  # a formula that no node has the number of, so that torch cannot give it marks


@dataclass(eq=False)
class Birth:
    origin: Origin | None  # None if it cannot be told
    trace: int = 0
    twins: list["Birth"] = field(default_factory=list)  # all that compute the same and are read, in order
    earlier_views: list[Origin] = field(default_factory=list)  # that it may be a replay of
    is_only_a_replay: bool = False
    number: int = field(default_factory=lambda: next(_numbers))


@dataclass
class _Trace:
    number: int
    root: FrameType
    engine: Engine[Origin] = field(default_factory=Engine)
    last_owned: int = field(default_factory=last_autograd_number)
    outer_backward: int = field(default_factory=running_backward)
    views: dict[str, list[Origin]] = field(default_factory=lambda: defaultdict(list))


class Births:
    def __init__(self, traces_users_code: bool) -> None:
        self.stale = ""  # a name that this torch no longer has
        self._traces_users_code = traces_users_code
        self._births: dict[int, Birth] = {}
        self._traces: dict[TracerBase, _Trace] = {}
        self._is_paused = False

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        create, run_trace, redirect = TracerBase.create_node, Tracer.trace, Node.replace_all_uses_with

        def create_node(tracer: TracerBase, *args: Any, **kwargs: Any) -> Node:
            node = create(tracer, *args, **kwargs)
            if not (self._is_paused or self.stale):
                try:
                    self._note(tracer, node)
                except tracing.StaleError as error:
                    self.stale = str(error)
            return node

        def trace(tracer: Tracer, *args: Any, **kwargs: Any) -> Graph:
            state = self._traces[tracer] = _Trace(next(_numbers), sys._getframe())
            try:
                with (
                    around_each_backward(lambda outputs, _: state.engine.following(outputs)),
                    around_each_custom_function(lambda: self._in_a_custom_function(state)),
                ):
                    return run_trace(tracer, *args, **kwargs)
            finally:
                del self._traces[tracer]

        def replace_all_uses_with(old: Node, replace_with: Any, *args: Any, **kwargs: Any) -> list[Node]:
            readers = redirect(old, replace_with, *args, **kwargs)  # which may insist that it has no meta yet
            if isinstance(replace_with, Node) and not self._is_paused:
                self._adopt(replace_with, old)
            return readers

        with (
            mock.patch.object(TracerBase, "create_node", create_node),
            mock.patch.object(Tracer, "trace", trace),
            mock.patch.object(Node, "replace_all_uses_with", replace_all_uses_with),
        ):
            yield

    def paused(self) -> contextlib.AbstractContextManager[Any]:
        return mock.patch.object(self, "_is_paused", True)

    def take_as_the_program(self, gm: GraphModule) -> None:
        """For a graph that came ready. Eager runs these very nodes."""
        for graph in (each.graph for each in gm.modules() if isinstance(each, GraphModule)):
            for node in graph.nodes:
                self._stamp(node, Birth(Origin((), (next(_numbers),))))

    def in_graph(self, gm: GraphModule, callers: Path = ()) -> dict[Path, Birth]:
        """Of a recorded graph's calls. Those of a body are there once for each caller."""
        found = {}
        for node in (each for each in gm.graph.nodes if each.op.startswith("call_")):
            path = (*callers, node.meta[STAMP])
            found[path] = self._of(node) or Birth(None)
            operands = [attribute(gm, each) for each in node.all_input_nodes if each.op == "get_attr"]
            for body in (each for each in operands if isinstance(each, GraphModule)):
                found.update(self.in_graph(body, path))
        return {} if self.stale else found

    def _of(self, node: Node) -> Birth | None:
        return self._births.get(node.meta.get(_NUMBER, -1))

    def _stamp(self, node: Node, birth: Birth) -> None:
        node.meta[_NUMBER] = birth.number
        self._births[birth.number] = birth

    def _note(self, tracer: TracerBase, node: Node) -> None:
        if (site := tracing.dynamos_site(tracer)) is not None:
            self._stamp(node, Birth(Origin(site, (next(_numbers),))))
            if node.op == "output" and tracing.traces_a_body(tracer):
                self._count_from(site, node.graph)
        elif trace := self._traces.get(tracer):
            self._stamp(node, birth := Birth(self._origin(trace), trace.number))
            _own_new_autograd_nodes(trace, node, birth.origin)
            if is_view(node.target) and birth.origin:
                self._note_view(trace, node, birth)
            if node.op == "output":
                self._note_twins(node)
        elif frame := next(filter(tracing.runs_a_graph, stack(sys._getframe())), None):
            self._stamp(node, Birth(self._origin_of_the_running_node(frame)))  # a graph is being transformed

    def _origin_of_the_running_node(self, frame: FrameType) -> Origin | None:
        node = tracing.running_node(frame)
        birth = self._of(node) if node else None
        return birth.origin if birth else None

    def _count_from(self, call: Site, body: Graph) -> None:
        for birth in filter(None, map(self._of, body.nodes)):
            if birth.origin:
                birth.origin = replace(birth.origin, site=birth.origin.site[len(call) :])

    def _origin(self, trace: _Trace) -> Origin | None:
        """The user's lines and the nodes that are being traced again, after the op whose backward this is."""
        site: Site = ()
        call: tuple[int, ...] = ()
        lines: Site = ()  # since the last node
        formula, is_unlinked = "", False
        for frame in itertools.takewhile(lambda frame: frame is not trace.root, stack(sys._getframe())):
            if tracing.runs_a_graph(frame):
                origin = self._origin_of_the_running_node(frame)
                if origin is None or origin.is_added:
                    return origin
                site, lines = origin.site + lines + site, ()
                call, formula = origin.call + call, formula or origin.formula
                is_unlinked |= origin.is_unlinked
            elif is_users(frame.f_code.co_filename):
                lines = ((frame.f_code.co_filename, frame.f_lineno), *lines)
            elif frame.f_code.co_name == "__torch_dispatch__":
                lines = ()  # those were in torch's tracing of an op, which someone has patched
            elif checkpoint_role(frame) == "recompute":
                break  # which of the block's formulas sets it off is of no account
            elif Engine.starts_at(frame):
                return _in_a_backward(trace.engine, lines + site, call)
        else:
            if running_backward() != trace.outer_backward:
                return None  # it was started in a way that is not followed
        if self._traces_users_code:
            return Origin(lines + site, call or (next(_numbers),), formula)
        return Origin(site, call, formula, is_added=not call, is_unlinked=is_unlinked)

    @contextlib.contextmanager
    def _in_a_custom_function(self, trace: _Trace) -> Iterator[None]:
        """Its backward belongs to the call, not to one op of its forward."""
        number, call = last_autograd_number() + 1, self._origin(trace)
        yield
        if call and not call.formula:
            trace.engine.owners[number] = call

    def _note_view(self, trace: _Trace, node: Node, birth: Birth) -> None:
        """After a write, functionalization makes that memory's views again, wherever they are next read."""
        assert birth.origin
        earlier = trace.views[f"{node.target}{node.args[1:]}"]
        asked = next(filter(None, map(tracing.op_to_functionalize, stack(sys._getframe()))), None)
        if asked is node.target:
            earlier.append(birth.origin)
        else:
            birth.earlier_views = list(earlier)
            birth.is_only_a_replay = bool(asked) and not (tracing.writes(asked) or is_view(asked))

    def _note_twins(self, output: Node) -> None:
        read = {output}
        for node in reversed(output.graph.nodes):
            if node in read:
                read.update(node.all_input_nodes)
        first: dict[Node, Node] = {}
        alike: dict[str, list[Node]] = defaultdict(list)
        for node in (each for each in output.graph.nodes if each in read):
            arguments = map_arg((node.args, node.kwargs), first.__getitem__)
            twins = alike[f"{node.target}{arguments}"]
            twins.append(node)
            first[node] = twins[0]
        for twins in alike.values():
            births = list(filter(None, map(self._of, twins)))
            for birth in births:
                birth.twins = births

    def _adopt(self, new: Node, old: Node) -> None:
        """What a graph pass puts in a node's place stands for that node, with all that it has made for it."""
        pending = [new, *new.all_input_nodes] if (birth := self._of(old)) else []
        while pending:
            node = pending.pop()
            if birth and node.op == "call_function" and not self._of(node):
                self._stamp(node, Birth(birth.origin))
                pending += node.all_input_nodes


def _own_new_autograd_nodes(trace: _Trace, node: Node, origin: Origin | None) -> None:
    """Autograd makes an op's node before the op is traced."""
    new = range(trace.last_owned + 1, last_autograd_number() + 1)
    trace.last_owned = last_autograd_number()
    if origin and not origin.formula:
        for number in new:
            # A write that needs its old values makes its own node, and then one for the copy that keeps them.
            is_unlinked = number != new[-1] and op_name(node.target) == "clone"
            trace.engine.owners.setdefault(number, replace(origin, is_unlinked=is_unlinked))


def _in_a_backward(engine: Engine[Origin], site: Site, call: tuple[int, ...]) -> Origin | None:
    if engine.node is None:  # a sum of gradients, or a hook
        return Origin(site, call or (next(_numbers),), engine.formula)
    owner = engine.owner
    return owner and replace(owner, site=owner.site + site, call=(*owner.call, -1, *call), formula=engine.formula)
