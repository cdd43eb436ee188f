"""Whole programs: as a Hypothesis strategy, or from a seed."""

import random
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from harness.core.campaigns import MAX_OPS
from harness.core.errors import UsageError, nearest
from harness.core.settings import Flags
from harness.generate.blocks import Blocks
from harness.generate.choices import Choices
from harness.generate.motifs import Motif
from harness.generate.ops import OPS, Op
from harness.generate.swarm import FEATURES, draw_swarm
from harness.generate.twists import twisted
from harness.generate.twists.of_marks import move_an_edge
from harness.program.model import Program, TextProgram
from harness.program.tidy import tidied

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn, SearchStrategy

Combinations = Iterable[Collection[str]]


def generate(
    draw: Choices,
    flags: Flags,
    features: Collection[str] | None = None,
    always: Collection[str] = (),
    avoid: Combinations = (),
    ops: Sequence[Op] = (),
    max_ops: int = MAX_OPS,
) -> Program:
    users = [Op(**{**vars(op), "feature": "user"}) if op.feature == "pointwise" else op for op in ops]
    swarm = draw_swarm(draw, flags, features, [*always, *(op.feature for op in users)], avoid)
    budget = max(1, max_ops * draw.pick([1, 2, 2, 3, 3, 4, 6, 8]) // 8)
    return tidied(Blocks(draw, swarm, [*OPS, *users], budget).program())


def from_seed(
    seed: str,
    flags: Flags,
    avoid: Combinations = (),
    always: Collection[str] = (),
    max_ops: int = MAX_OPS,
    features: Collection[str] | None = None,
) -> Program:
    draw = Choices.made_by(random.Random(seed))
    return generate(draw, flags, features, always=always, avoid=avoid, max_ops=max_ops)


def programs(
    *,
    ops: Sequence[Op] = (),
    motifs: Sequence[Motif] = (),
    features: Collection[str] | None = None,
    always: Collection[str] = (),
    avoid: Combinations = (),
    max_ops: int = MAX_OPS,
    entry: str | None = None,
    partitioner: str | None = None,
    marking: str | None = "annotate",
) -> "SearchStrategy[Program]":
    """A Hypothesis strategy for annotated programs. A program's `source` is a case file.

    `ops` adds rows of your own to the table. `features` limits what a program may use, `always` switches
    features on in every program, and `avoid` lists combinations to leave out of most. No statement is
    started after `max_ops` ops. With `motifs`, half of the programs are one of those, with its holes filled.
    """
    from hypothesis import strategies as st

    for name in (*(features or ()), *always):
        if name not in FEATURES:
            raise UsageError(f"Unknown feature {name!r}.{nearest(name, FEATURES)}")
    flags, combinations = Flags(entry=entry, partitioner=partitioner, marking=marking), list(avoid)

    percent = st.sampled_from(range(100))

    @st.composite
    def span(draw: "DrawFn", choose: Callable[[], bool]) -> bool:
        return draw(st.just(choose))()

    @st.composite
    def annotated_programs(draw: "DrawFn") -> Program:
        def integer(low: int, high: int) -> int:
            return low if low == high else draw(st.sampled_from(range(low, high + 1)))

        def chance(probability: float) -> bool:
            return draw(percent) >= 100 - 100 * probability

        choices = Choices(integer, chance, lambda choose: draw(span(choose)))
        return generate(choices, flags, features, always, combinations, ops, max_ops)

    def from_a_motif(motif: Motif, chance: random.Random) -> Program:
        """Of the twists, only this one cannot make it invalid."""
        source = motif.source(chance)
        return TextProgram.of((chance.random() < 0.5 and twisted(source, move_an_edge, chance)) or source)

    if motifs:
        return st.builds(from_a_motif, st.sampled_from(motifs), st.integers().map(random.Random)) | annotated_programs()
    return annotated_programs()
