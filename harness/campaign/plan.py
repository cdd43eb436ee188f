"""Which programs a campaign runs.

It follows from the seed, and from what was kept long enough before. So any number of workers gives the same, and a
campaign can resume anywhere.
"""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from harness.campaign.sources import SOURCES, Order
from harness.core.campaigns import MAX_OPS, Kept
from harness.core.errors import UsageError
from harness.core.names import Depth, Way
from harness.core.settings import Flags, Job
from harness.generate.twists import Twisting
from harness.program.model import Program, TextProgram
from harness.triage.hunt import Hunt

T = TypeVar("T")

BATCH = 12  # programs that share a fresh worker, and one call of the C++ compiler
# A fresh worker's caches are cold, so batches grow by `BATCH` after each so many programs.
LONG_BATCH, GROWS_AFTER = 4 * BATCH, 10 * BATCH
# Steering starts afresh this often, which bounds its memory and the work of resuming.
EPOCH = 100 * BATCH


@dataclass(frozen=True)
class Kind:
    """Of a batch."""

    depth: str
    cured: bool = True  # the known bugs are patched out, so that other bugs behind them can show
    optimised: bool = False


# Each with its weight.
KINDS = {
    Kind(Depth.PARTITION): 32,
    Kind(Depth.INDUCTOR): 40,
    Kind(Depth.INDUCTOR, optimised=True): 8,
    Kind(Depth.INDUCTOR, cured=False): 12,
    Kind(Depth.PARTITION, cured=False): 8,
}
WAYS: dict[tuple[Way, ...], int] = {(): 30, (Way.AGAIN,): 1, (Way.WITHOUT_GRADIENTS,): 1}  # each needs another compile


@dataclass(frozen=True)
class Planned:
    index: int
    program: Program
    job: Job
    source: str = ""  # its name
    twisting: Twisting | None = None  # which a worker has yet to carry out

    def with_text(self, text: str) -> "Planned":
        return replace(self, program=TextProgram.of(text), job=replace(self.job, source=text), twisting=None)


@dataclass(frozen=True)
class Plan:
    seed: int | str
    flags: Flags
    avoid: list[list[str]] = field(default_factory=list)  # on unmodified torch
    max_ops: int = MAX_OPS
    hunt: Hunt | None = None
    corpus: Sequence[str] = ()
    weights: Mapping[str, float] = field(default_factory=dict)  # by source, in place of their own
    kept: Sequence[Kept] = ()  # which grows while the campaign runs

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[list[Planned]]:
        """From the batch that holds program `start`. Ask for one only once `needs_done` programs are done."""
        kinds = _in_turn(self._kinds())
        sources = {each.depth: _in_turn(self._sources_at(each.depth)) for each in self._kinds()}
        ways = _in_turn(WAYS)
        given: Counter[tuple[str, str]] = Counter()
        tried: Counter[object] = Counter()
        for indices in _stretches(stop):
            kind, batch = next(kinds), []
            for index in indices:
                if index % EPOCH == 0:
                    tried.clear()
                source, way = next(sources[kind.depth]), next(ways)
                if index >= start - start % EPOCH or indices.stop > start:
                    order = replace(
                        self._order(kind, index, indices.start), number=given[source, kind.depth], tried=tried
                    )
                    job = Job("", order.flags, ways=way, antidotes=self._hunt(kind).antidotes, optimised=kind.optimised)
                    batch.append(_planned(index, source, order, job))
                given[source, kind.depth] += 1
            if indices.stop > start:
                yield batch

    def _kinds(self) -> Counter[Kind]:
        depth = self.flags.depth or (Depth.INDUCTOR if self.flags.kernels == "triton" else None)
        kinds: Counter[Kind] = Counter()
        for kind, weight in KINDS.items():
            if any(self._sources_at(depth or kind.depth).values()):
                kinds[replace(kind, depth=depth or kind.depth)] += weight
        if not kinds:
            raise UsageError("No source of programs has any weight.")
        return kinds

    def _sources_at(self, depth: str) -> dict[str, float]:
        flags = replace(self.flags, depth=depth)
        weights = {name: self.weights.get(name, each.weight_for(flags)) for name, each in SOURCES.items()}
        return weights if self.corpus else {**weights, "corpus": 0}

    def _hunt(self, kind: Kind) -> Hunt:
        return self.hunt if self.hunt and kind.cured else Hunt(avoid=self.avoid)

    def _order(self, kind: Kind, index: int, first_of_its_batch: int) -> Order:
        kept = self.kept[: bisect.bisect_left(self.kept, needs_done(first_of_its_batch), key=lambda each: each.program)]
        flags, avoid = replace(self.flags, depth=kind.depth), self._hunt(kind).avoid
        texts = [each.source for each in kept]
        return Order(str(self.seed), f"{self.seed}/{index}", 0, flags, avoid, self.max_ops, self.corpus, texts)


def needs_done(first_of_a_batch: int) -> int:
    """How many programs have a say in it. The rest may still be running, on ever more workers."""
    return max(0, first_of_a_batch * 3 // 4 - 4 * LONG_BATCH)


def only(*sources: str) -> dict[str, float]:
    """Weights."""
    return {name: name in sources for name in SOURCES}


def jobs_of(batch: list[Planned]) -> list[Job]:
    return [each.job for each in batch]


def _planned(index: int, source: str, order: Order, job: Job) -> Planned:
    drawn = SOURCES[source].draw(order)
    if isinstance(drawn, Twisting):
        return Planned(index, TextProgram.of(drawn.untwisted), replace(job, source=drawn.untwisted), source, drawn)
    return Planned(index, drawn, replace(job, source=drawn.source), source)


def _stretches(stop: int | None) -> Iterator[range]:
    start = 0
    while stop is None or start < stop:
        end = start + min(LONG_BATCH, BATCH * (1 + start // GROWS_AFTER))
        yield range(start, end if stop is None else min(end, stop))
        start = end


def _in_turn(weights: Mapping[T, float]) -> Iterator[T]:
    """Each as often as its weight says, and evenly spread."""
    credit, total = dict.fromkeys(weights, 0.0), sum(weights.values())
    for _ in itertools.count():
        for each, weight in weights.items():
            credit[each] += weight
        yield (chosen := max(credit, key=credit.__getitem__))
        credit[chosen] -= total
