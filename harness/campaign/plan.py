"""Which programs a campaign or the suite runs.

It follows from the seed alone, so any number of workers gives the same, and a campaign can resume anywhere.
"""

import itertools
import random
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from harness.core.names import Depth, Way
from harness.core.settings import Flags, Job
from harness.generate.mutating import mutant_of
from harness.generate.programs import MAX_OPS, from_seed
from harness.program.edits import on_two_threads, with_inductors_own_draws
from harness.program.features import features_of, mark_shapes, pairs_of, placements_of
from harness.program.model import Program
from harness.triage.hunt import Hunt

BATCH = 12  # programs that share a fresh worker, and one call of the C++ compiler
# A fresh worker's caches are cold, so a campaign that has run for a while takes longer batches.
LONG_BATCH, LONG_FROM = 4 * BATCH, 40 * BATCH
INDUCTOR_EVERY = 16  # short batches, where no depth is given
UNMODIFIED_EVERY = 5  # long batches, of which one runs with no antidote
WAYS_EVERY = 16  # programs, of which one is also called in a way that needs another compile
_PRECISIONS: tuple[list[str], ...] = ([], ["bfloat16"], [], ["float16"], ["bfloat16"])
MUTANT_EVERY = 7  # programs, of which one is a variation on a case of the corpus
BODIES_EVERY = 24  # programs for a user's pass, of which one is all subgraphs; a new pass easily misses marks there
CANDIDATES = 3  # of which the most novel is run
# Steering starts afresh this often, which bounds its memory and the work of resuming.
EPOCH = 100 * BATCH
# These call Dynamo for their bodies, or build a large template, at the cost of many ops.
_SLOW = {"cond", "while_loop", "scan", "map", "flex"}


@dataclass(frozen=True)
class Planned:
    index: int
    program: Program
    job: Job


def batches(
    seed: int | str,
    flags: Flags,
    avoid: list[list[str]],
    start: int = 0,
    stop: int | None = None,
    max_ops: int = MAX_OPS,
    features: Collection[str] | None = None,
    always: Collection[str] = (),
    hunt: Hunt | None = None,
    corpus: Sequence[str] = (),
) -> Iterator[list[Planned]]:
    """From the batch that holds program `start`."""
    reached: Counter[object] = Counter()
    batch: list[Planned] = []
    for index in itertools.takewhile(lambda each: stop is None or each < stop, itertools.count(start - start % EPOCH)):
        if index % EPOCH == 0:
            reached.clear()
        depth = _depth(index, flags)
        # Only Inductor can miss a symbol, so more of its programs have sizes that depend on data.
        needed, most_ops = [*always], max_ops
        if depth == Depth.INDUCTOR and index % 6 == 0 and not flags.depth:
            needed.append("data_dependent")
        # And only its kernels can get numbers wrong.
        if depth == Depth.INDUCTOR and index % 4 == 1 and features is None:
            needed += ["hard_numbers", *_PRECISIONS[index // 4 % len(_PRECISIONS)]]
            most_ops = min(max_ops, 4)  # those kernels are costly enough by themselves
        cured = hunt if hunt and not _on_unmodified_torch(index) else Hunt(avoid=avoid)
        seeds = [f"{seed}/{index}/{number}" for number in range(CANDIDATES)]
        candidates = [from_seed(each, flags, cured.avoid, needed, most_ops, features) for each in seeds]
        rated = [(_traits(each), each) for each in candidates]
        traits, program = max(rated, key=lambda each: _novelty(each[0], each[1], reached))
        reached.update(traits)
        if flags.compiler and features is None and index % BODIES_EVERY == BODIES_EVERY // 2:
            program = from_seed(seeds[0], flags, cured.avoid, ["subgraph", "stacked"], most_ops, features=["subgraph"])
        if depth == Depth.INDUCTOR and index % 2:
            program = with_inductors_own_draws(program)
            if "hard_numbers" in features_of(program):
                program = on_two_threads(program)  # in place of a second compile
        if corpus and index % MUTANT_EVERY == MUTANT_EVERY - 1:
            program = mutant_of(random.Random(seeds[0]).choice(corpus), seeds[1])
        job = Job(program.source, replace(flags, depth=depth), ways=_ways(index), antidotes=cured.antidotes)
        batch.append(Planned(index, program, job))
        size = BATCH if index < LONG_FROM else LONG_BATCH
        changes = _depth(index + 1, flags) != depth or _on_unmodified_torch(index + 1) != _on_unmodified_torch(index)
        if (index + 1) % size == 0 or index + 1 == stop or changes:
            if index >= start:
                yield batch
            batch = []


def jobs_of(batch: list[Planned]) -> list[Job]:
    return [each.job for each in batch]


def _on_unmodified_torch(index: int) -> bool:
    return index // LONG_BATCH % UNMODIFIED_EVERY == UNMODIFIED_EVERY - 1


def _depth(index: int, flags: Flags) -> str:
    if flags.kernels == "triton":  # at any other depth there are no kernels
        return flags.depth or Depth.INDUCTOR
    return flags.depth or (Depth.INDUCTOR if index // BATCH % INDUCTOR_EVERY == 3 else Depth.PARTITION)


def _ways(index: int) -> tuple[Way, ...]:
    if index % WAYS_EVERY < WAYS_EVERY - 1:
        return ()
    return (Way.AGAIN if index // WAYS_EVERY % 2 else Way.WITHOUT_GRADIENTS,)


def _traits(program: Program) -> list[object]:
    shapes = {tuple(map(int.bit_length, shape)) for shape in mark_shapes(program)}
    return [*pairs_of(features_of(program)), *sorted(placements_of(program)), *sorted(shapes)]


def _novelty(traits: list[object], program: Program, reached: Counter[object]) -> float:
    """What is new in a program, for what it costs to run."""
    settings = dict(program.settings)
    cost_of_an_op = 2.0 if settings.get("dynamic") else 1.0
    if settings.get("entry") == "make_fx":
        cost_of_an_op = 0.5
    cost = 10 + sum(6 if step.op in _SLOW else cost_of_an_op for step in program.steps())
    return sum(1 / (1 + reached[each]) for each in traits) ** 0.4 / cost
