"""Which programs a campaign runs. It follows from the seed alone, so any number of workers gives the same."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from harness.generate.programs import from_seed
from harness.program.features import features_of, mark_shapes, pairs_of, placements_of
from harness.program.model import Program
from harness.settings import Flags, Job

BATCH = 12  # programs that share a fresh worker, and one call of the C++ compiler
INDUCTOR_EVERY = 16  # batches, where no depth is given
CANDIDATES = 3  # of which the most novel is run
# Steering starts afresh this often, which bounds its memory and the work of resuming.
EPOCH = 100 * BATCH


@dataclass(frozen=True)
class Planned:
    index: int
    program: Program
    job: Job


def batches(
    seed: int, flags: Flags, avoid: list[list[str]], start: int = 0, stop: int | None = None
) -> Iterator[list[Planned]]:
    """From the batch that holds program `start`."""
    reached: Counter[object] = Counter()
    batch: list[Planned] = []
    for index in itertools.takewhile(lambda each: stop is None or each < stop, itertools.count(start - start % EPOCH)):
        if index % EPOCH == 0:
            reached.clear()
        depth = flags.depth or ("inductor" if index // BATCH % INDUCTOR_EVERY == 3 else "partition")
        # Only Inductor can miss a symbol, so more of its programs have sizes that depend on data.
        always = ["data_dependent"] if depth == "inductor" and index % 6 == 0 and not flags.depth else []
        candidates = [from_seed(f"{seed}/{index}/{attempt}", flags, avoid, always) for attempt in range(CANDIDATES)]
        rated = [(_traits(each), each) for each in candidates]
        traits, program = max(rated, key=lambda each: _novelty(each[0], each[1], reached))
        reached.update(traits)
        if index >= start - start % BATCH:
            batch.append(Planned(index, program, Job(program.source, replace(flags, depth=depth))))
        if len(batch) == BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


def _traits(program: Program) -> list[object]:
    shapes = {tuple(count.bit_length() for count in shape) for shape in mark_shapes(program)}
    return [*pairs_of(features_of(program)), *sorted(placements_of(program)), *sorted(shapes)]


def _novelty(traits: list[object], program: Program, reached: Counter[object]) -> float:
    """What is new in a program, for what it costs to run."""
    settings = dict(program.settings)
    cost_of_an_op = 0.5 if settings.get("entry") == "make_fx" else 2 if settings.get("dynamic") else 1
    return sum(1 / (1 + reached[each]) for each in traits) ** 0.4 / (10 + cost_of_an_op * len(program.steps()))
