"""Which eager ops each op of a graph can stand for. It goes by names and values, and by no metadata.

An op is paired with its twins: the eager ops of the same name that give the same values, or nearly. Tracing also
makes ops that have no twin. Such an op is followed downstream to the next value that eager has too, and stands for
the eager ops that made that value and have no twin either. So one rewritten op costs nothing further on.
"""

import math
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from harness.core.graphs import Marks
from harness.oracle.nearness import Nearness
from harness.run.compiled.graph_log import GraphOp, RunLog
from harness.run.eager.log import EagerLog
from harness.run.eager.op import SUM_OF_GRADIENTS, EagerOp
from harness.run.observation import LoggedCall
from harness.run.tracer import Key

# Autograd and functionalization add and drop these at will.
BOOKKEEPING = ("detach", "alias", "lift_fresh", "lift_fresh_copy")


@dataclass(eq=False)
class Twins:
    """Ops that cannot be told apart, in eager and in the graphs."""

    eager: list[EagerOp]
    traced: list[GraphOp] = field(default_factory=list)


@dataclass(frozen=True)
class Origin:
    twins: list[EagerOp]
    others: list[EagerOp]  # what else the op could be part of

    def is_sure(self, allowed: list[Marks]) -> bool:
        """Whether the marks that are allowed for it are no more than the rule itself allows for one op."""
        if allowed.count(allowed[0]) == len(allowed):
            return True
        if not self.others:
            return True  # twins differ in their marks, and each must then have a node with its own
        ops = self.twins + self.others
        widest = max((op.either for op in ops), key=len)
        return all(marks in widest for marks in allowed)


class Pairing:
    def __init__(self, eager: EagerLog, traced: RunLog) -> None:
        self.ops = [op for op in traced.ops if op.nodes]
        self.near = Nearness(eager.tracer.samples, traced.samples)
        self._eager, self._is_one_step = eager.ops, traced.is_one_step
        self._has_writes = eager.has_writes
        self._makers: dict[int, list[EagerOp]] = defaultdict(list)
        self._by_key: dict[Key, Twins] = {}
        for op in eager.ops:
            if not op.recomputed and op.origin != "AccumulateGrad":
                self._index(op)
        self._traced_readers: dict[int, list[GraphOp]] = defaultdict(list)
        self._traced_makers: dict[int, list[GraphOp]] = defaultdict(list)
        self._twins: dict[GraphOp, list[Twins]] = {}
        for ran in self.ops:
            self._pair(ran)
        self._paired = {op for twins in self._by_key.values() if twins.traced for op in twins.eager}
        self._inferred: dict[GraphOp, set[EagerOp]] = {}
        self._latest = self._latest_origins()

    @property
    def twins(self) -> list[Twins]:
        return [each for each in self._by_key.values() if each.traced]

    @property
    def unpaired(self) -> list[EagerOp]:
        return [op for op in self._eager if op not in self._paired]

    def gives_zeros(self, ran: GraphOp) -> bool:
        return all(map(self.near.is_zero, ran.key.results))

    def only_reaches_the_output(self, ran: GraphOp) -> bool:
        """Whether it is a view that no op but another such view reads."""
        readers = [each for each in self._traced_readers[ran.key.results[0]] if each.order > ran.order]
        return ran.view and all(self.only_reaches_the_output(each) for each in readers if each.graph == ran.graph)

    def traced_twins(self, ran: GraphOp) -> list[GraphOp]:
        return [each for twins in self._twins[ran] for each in twins.traced]

    def may_be_rewritten(self, op: EagerOp, twins: Twins) -> bool:
        """Whether a node with another name gives this op's result, or nearly, and so may be what became of it."""
        if len(twins.traced) >= len(twins.eager):
            return False
        made_by_tracing = (ran for ran in self.ops if not self._twins[ran] and not ran.view)
        results = (bits for ran in made_by_tracing for bits in ran.key.results)
        return any(op.key.results[0] in self.near.eager_values(bits) for bits in results)

    def has_a_twin(self, op: EagerOp) -> bool:
        return op in self._paired

    def makers_of(self, bits: int) -> list[EagerOp]:
        """Of a value in a graph."""
        return [op for value in self.near.eager_values(bits) for op in self._makers.get(value, ())]

    def origin(self, ran: GraphOp) -> Origin:
        twins = [op for each in self._twins[ran] for op in each.eager]
        if twins and self._is_accounted_for(ran):
            return Origin(twins, [])
        drew_other_numbers = ran.random and not any(map(self.near.eager_values, ran.key.results))
        others = None if drew_other_numbers else self._infer(ran)
        if others is None:
            return Origin([], [])
        if not twins:
            latest = self._latest.get(ran.key, math.inf)
            in_the_forward = self._is_one_step and latest < math.inf and not self._eager[int(latest)].backward
            others = {op for op in others if op.index <= latest or (op.backward and not in_the_forward)}
        if not twins and not _only_moves_data(ran):
            # What computes something is no part of an op that has its own node, nor of a sum unless it adds.
            others = {op for op in others if op.origin != SUM_OF_GRADIENTS or ran.key.name == "add"}
            if self._paired.issuperset(others):
                others = set()
        return Origin(twins, sorted(others.difference(twins), key=lambda op: op.index))

    def _latest_origins(self) -> dict[Key, float]:
        """A forward keeps the program's order, so an op is no part of an eager op beyond the next that has a twin.

        Without this, code that runs only while tracing would pass for part of whatever op it feeds.
        """
        latest: dict[Key, float] = {}
        following = math.inf
        for ran in reversed(self.ops):
            twins = [op for each in self._twins[ran] for op in each.eager]
            if ran.in_a_backward:
                following = math.inf
            elif twins and not ran.view:
                following = max(op.index for op in twins)
            elif not twins:
                latest[ran.key] = max(following, latest.get(ran.key, 0))  # by key, so also for a recomputed copy
        return latest

    def _index(self, op: EagerOp) -> None:
        self._by_key.setdefault(op.key, Twins([])).eager.append(op)
        if op.key.name in BOOKKEEPING:
            return
        for bits in {*op.key.results, *op.bases}:
            self._makers[bits].append(op)

    def _pair(self, ran: GraphOp) -> None:
        keys = [ran.key] if ran.key in self._by_key else self._near_keys(ran.key)
        self._twins[ran] = [self._by_key[key] for key in keys]
        for twins in self._twins[ran]:
            twins.traced.append(ran)
        for bits in set(ran.key.inputs):
            self._traced_readers[bits].append(ran)
        for bits in set(ran.key.results):
            self._traced_makers[bits].append(ran)

    def _near_keys(self, key: Key) -> list[Key]:
        if key.name in BOOKKEEPING:
            names = ("alias", "detach") if key.name == "alias" else (key.name,)  # make_fx swaps them since torch 2.14
            keys = [Key(name, (bits,), (bits,)) for name in names for bits in self.near.eager_values(key.results[0])]
            return [each for each in keys if each in self._by_key]
        found = []
        for op in self.makers_of(key.results[0]):
            if op.key.name == key.name and len(op.key.inputs) == len(key.inputs):
                pairs = zip(op.key.inputs, key.inputs)
                if all(theirs in self.near.eager_values(ours) for theirs, ours in pairs):
                    found.append(op.key)
        return list(dict.fromkeys(found))

    def _is_accounted_for(self, ran: GraphOp) -> bool:
        """Whether its twins are sure to include its own op, so that it has not met them by chance."""
        groups = self._twins[ran]
        if ran.view and any(op.on_written_memory for each in groups for op in each.eager):
            return False
        return all(len(each.traced) <= len(each.eager) for each in groups)

    def _infer(self, start: GraphOp) -> set[EagerOp] | None:
        """None for a backward of zeros, which a graph may hold though eager never visits it."""
        found: set[EagerOp] = set()
        visited, pending = {start}, [start]
        while pending:
            ran = pending.pop()
            if ran in self._inferred:
                found |= self._inferred[ran]
                continue
            explained = {bits: self._explain_value(ran, bits) for bits in ran.key.results}
            # One result that settles it is enough. The others may be what eager keeps to itself.
            settled = {bits: each for bits, each in explained.items() if not each[1]}
            for bits, (ops, goes_on) in (settled or explained).items():
                found.update(ops)
                for reader in self._traced_readers[bits] if goes_on else ():
                    if reader in visited or reader.order < ran.order:
                        continue
                    visited.add(reader)
                    if self._adds_nothing(reader, bits):
                        return None
                    if self._twins[reader]:
                        found.update(self._feeding(reader, bits, ran))
                    if not (self._twins[reader] and self._is_accounted_for(reader)):
                        pending.append(reader)
        self._inferred[start] = found
        return found

    def _adds_nothing(self, reader: GraphOp, bits: int) -> bool:
        key = reader.key
        if self._twins[reader]:
            return False
        makes_zeros = reader.in_a_backward and key.name == "mul" and self.gives_zeros(reader)
        return makes_zeros or (key.name == "add" and key.results[0] in set(key.inputs) - {bits})

    def _explain_value(self, ran: GraphOp, bits: int) -> tuple[set[EagerOp], bool]:
        """The eager ops that could have this value as their result, and whether its readers must be asked too."""
        telling = self.near.is_telling(bits)
        makers = [op for op in self.makers_of(bits) if telling or op.live or op.view or op in self._paired]
        values = self.near.eager_values(bits)
        writes = [op for op in makers if set(op.bases).intersection(values) - set(op.key.results)]
        unpaired = [op for op in makers if op not in self._paired]
        found = self._with_unpaired_ancestors(unpaired)
        passes_it_on = bits in ran.key.inputs or self._comes_round(ran, bits)
        if not self._twins[ran]:
            found.update(writes if writes and not passes_it_on else makers)
        if ran.view and self._has_writes:
            found.update(self._on_the_same_memory(ran))
        made_here = unpaired or (writes and not self._twins[ran])
        return found, passes_it_on or not made_here or not telling

    def _comes_round(self, ran: GraphOp, bits: int) -> bool:
        """Whether ops with no twins lead from this value back to it, as `-abs(x)` does for a negative `x`."""
        if len(self._traced_makers[bits]) < 2:
            return False
        visited, pending = {ran}, [ran]
        while pending:
            reader = pending.pop()
            if bits in reader.key.inputs:
                return True
            for maker in (each for read in reader.key.inputs for each in self._traced_makers.get(read, ())):
                if maker.order < reader.order and not self._twins[maker] and maker not in visited:
                    visited.add(maker)
                    pending.append(maker)
        return False

    def _feeding(self, reader: GraphOp, bits: int, ran: GraphOp) -> Iterator[EagerOp]:
        """An op with no twin may be the start of what its reader became."""
        replayed = ran.view and any(op.view for op in self._on_the_same_memory(ran))
        if not (self._twins[ran] or replayed) or ran.key.name in BOOKKEEPING:
            yield from (op for twins in self._twins[reader] for op in twins.eager)

    def _with_unpaired_ancestors(self, ops: Iterable[EagerOp]) -> set[EagerOp]:
        found, pending = set(ops), list(ops)
        while pending:
            op = pending.pop()
            for bits in op.key.inputs:
                for maker in self._makers.get(bits, ()):
                    earlier = maker.index < op.index and maker.backward == op.backward
                    if earlier and maker not in self._paired and maker not in found and not self._is_shared(bits):
                        found.add(maker)
                        pending.append(maker)
        return found

    def _is_shared(self, bits: int) -> bool:
        return bits in self._traced_makers and self.near.is_telling(bits)

    def _on_the_same_memory(self, ran: GraphOp) -> Iterator[EagerOp]:
        """After a write, functionalization makes that memory's views again, for the write or for the view."""
        twins = [op for each in self._twins[ran] for op in each.eager]
        related = list(twins)
        if len(self.traced_twins(ran)) > len(twins) or not twins:  # a spare node may have met its twins by chance
            related += [op for bits in (*ran.key.inputs, *ran.key.results) for op in self.makers_of(bits)]
        for op in related:
            if op.on_written_memory:
                yield from (
                    each for each in op.memory if not each.view or (each.key.name == ran.key.name and not twins)
                )


def _only_moves_data(ran: GraphOp) -> bool:
    return ran.view or ran.key.name in ("clone", "copy", "lift_fresh_copy") or ran.key.name.endswith("_scatter")


_pairings: weakref.WeakKeyDictionary[LoggedCall, Pairing] = weakref.WeakKeyDictionary()


def pairing_of(logged: LoggedCall) -> Pairing:
    if logged not in _pairings:
        _pairings[logged] = Pairing(logged.eager, logged.traced)
    return _pairings[logged]
