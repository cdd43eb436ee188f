"""Which eager ops a node stands for: those that ran at the lines where it was born.

Where those lines ran more than once, values say which time it was.
"""

import weakref
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from harness.core.graphs import Op
from harness.oracle.nearness import Nearness
from harness.run.compat.autograd import OF_A_WRITTEN_VIEW, SUM_OF_GRADIENTS
from harness.run.compiled.births import Birth, Origin, Path
from harness.run.compiled.graph_log import GraphOp
from harness.run.eager.op import EagerOp
from harness.run.frames import Site
from harness.run.observation import LoggedCall, Observation
from harness.run.tracer import Key


class Place(NamedTuple):
    graph: int
    path: Path


class Origins:
    def __init__(self, observed: Observation, logged: LoggedCall) -> None:
        self.near = Nearness(logged.eager.tracer.samples, logged.traced.samples)
        self.runs: dict[Place, list[GraphOp]] = defaultdict(list)
        for ran in logged.traced.ops:
            self.runs[Place(ran.graph, ran.nodes)].append(ran)
        ran_at_all = {ran.graph for ran in logged.traced.ops}
        self.births = {
            Place(number, path): birth
            for number, (graph, births) in enumerate(zip(observed.graphs, observed.births))
            if number in ran_at_all or graph.call == logged.call
            for path, birth in births.items()
        }
        self._graphs = observed.graphs
        self._found: dict[tuple[Place, Birth], list[EagerOp]] = {}
        self._eager = [op for op in (*logged.eager.ops, *logged.eager.stand_ins) if op.allowed]
        self._files = {file for op in self._eager for file, _ in op.site}
        # By each ending of a site, for after a graph break Dynamo does not know a function's callers.
        self._by_site: dict[Site, list[EagerOp]] = defaultdict(list)
        for op in self._eager:
            for start in range(len(op.site) + 1):
                self._by_site[op.site[start:]].append(op)
        self._runs_of_calls: dict[Hashable, list[GraphOp]] = defaultdict(list)
        self._by_key: dict[Key, list[Place]] = defaultdict(list)
        for place, birth in self.births.items():
            self._runs_of_calls[self._call(place, birth.origin)] += self.runs[place]
            for ran in self.runs[place][:1]:
                self._by_key[ran.key].append(place)
        callers = {Place(place.graph, place.path[:-1]) for place in self.births}
        self.computing = [place for place in self.births if place not in callers and self._gives_a_tensor(place)]

    def _gives_a_tensor(self, place: Place) -> bool:
        node = self.node(place)
        return node.kind == "tensor" and bool(node.gives_a_tensor or self.runs[place])

    def node(self, place: Place) -> Op:
        return self._graphs[place.graph].ops[place.path[-1]]

    def of(self, place: Place, twin: Birth | None = None) -> list[EagerOp]:
        """Or what that twin stood for, before it was merged into this node."""
        birth = twin or self.births[place]
        if (place, birth) not in self._found:
            self._found[place, birth] = self._find(place, birth)
        return self._found[place, birth]

    def _find(self, place: Place, birth: Birth) -> list[EagerOp]:
        ops = self._at(place, birth.origin)
        namesakes = [op for op in ops if op.key.name == self.node(place).target.rstrip("_")]
        if len(namesakes) > 1 and len(equals := self._equals(place, birth)) == len(namesakes):
            return [namesakes[equals.index(birth)]]
        return ops if self.runs[place] else namesakes or ops

    def _equals(self, place: Place, birth: Birth) -> list[Birth]:
        """Those born at the same lines that have the same values, so that only their order tells them apart."""
        site = self._site(place, birth.origin)
        others = [each for ran in self.runs[place][:1] for each in self._by_key[ran.key]]
        equals = {self.births[each] for each in others if self._site(each, self.births[each].origin) == site}
        equals |= {birth, *(each for each in birth.twins if self._site(place, each.origin) == site)}
        origins = [each.origin for each in equals if each.origin]
        if len({each.call for each in origins}) < len(equals) or len({each.formula for each in origins}) > 1:
            return []  # one call may make more such nodes than eager has ops
        return sorted(equals, key=lambda each: each.number)

    def is_a_sum(self, place: Place) -> bool:
        """Of gradients, and in no hook."""
        origin = self.births[place].origin
        return bool(origin and origin.formula == SUM_OF_GRADIENTS and not self._site(place, origin))

    def replayed_by(self, place: Place) -> list[EagerOp]:
        """The views that this node may make again, and the writes for which it would."""
        ops = [op for origin in self.births[place].earlier_views for op in self._at(place, origin)]
        return ops + [each for op in ops for each in op.memory if not each.view and each.index > op.index]

    def _at(self, place: Place, origin: Origin | None) -> list[EagerOp]:
        site = self._site(place, origin)
        if origin is None or site is None or origin.is_added:
            return []
        is_a_sum = origin.formula == SUM_OF_GRADIENTS
        ops = [op for op in self._by_site.get(site, ()) if (op.origin == SUM_OF_GRADIENTS) == is_a_sum]
        if origin.formula in OF_A_WRITTEN_VIEW:
            return [op for op in ops if op.key.name == "as_strided"] + [op for op in self._eager if op.unlinked]
        if not origin.formula:
            ops = [op for op in ops if not op.backward] or ops
        alike = self._with_the_values_of(self._runs_of_calls[self._call(place, origin)], ops)
        its_own = self._with_the_values_of(self.runs[place], ops)
        visits = [(op.allowed, op.module) for op in alike]
        return [op for op in its_own if not alike or (op.allowed, op.module) in visits] or alike or ops

    def _with_the_values_of(self, runs: list[GraphOp], ops: list[EagerOp]) -> list[EagerOp]:
        """A call's last node is the likeliest to give what eager's op gave."""
        for ran in sorted(runs, reverse=True):
            telling = filter(self.near.is_telling, ran.key.results)
            values = {value for bits in telling for value in self.near.eager_values(bits)}
            if alike := [op for op in ops if op.key == ran.key or values.intersection(op.key.results)]:
                return alike
        return []

    def _site(self, place: Place, origin: Origin | None) -> Site | None:
        """A file in which eager ran nothing is none of the program's, such as one that patches torch."""
        origins = [*self._callers(place), origin]
        if origin and origin.formula == SUM_OF_GRADIENTS:
            origins = [origin]
        if not all(origins):
            return None
        return tuple(line for each in origins if each for line in each.site if line[0] in self._files)

    def _call(self, place: Place, origin: Origin | None) -> Hashable:
        return tuple(each and each.call for each in (*self._callers(place), origin))

    def _callers(self, place: Place) -> Iterator[Origin | None]:
        for end in range(1, len(place.path)):
            yield self.births[Place(place.graph, place.path[:end])].origin


_origins: weakref.WeakKeyDictionary[LoggedCall, Origins] = weakref.WeakKeyDictionary()


def origins_of(observed: Observation, logged: LoggedCall) -> Origins:
    if logged not in _origins:
        _origins[logged] = Origins(observed, logged)
    return _origins[logged]
