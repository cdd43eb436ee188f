"""Twists: edits that suit any case. A bug is often a pattern that the compiler knows, and one thing more.

A new twist is a function that edits a `Draft`, and a row here. It may spoil the case, which is then left as it was.
"""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from harness.core.sources import constant_in
from harness.generate.twists import of_inputs, of_marks, of_ops
from harness.generate.twists.draft import Draft
from harness.program.text import joined, source_of

Twist = Callable[[Draft], object]
Runs = Callable[[str], bool]  # whether a case runs in eager, with results that are defined

# Each with its weight.
OF_A_PIECE: dict[Twist, int] = {
    of_ops.add_a_keyword: 8,
    of_ops.use_an_awkward_constant: 4,
    of_ops.take_other_axes: 6,
    of_ops.swap_an_op: 1,
    of_ops.write_afterwards: 5,
    of_ops.return_an_intermediate: 2,
    of_ops.use_a_value_twice: 1,
    of_ops.add_a_producer: 3,
    of_ops.add_a_consumer: 3,
    of_ops.write_the_result_into_an_input: 1,
    of_inputs.change_every_type: 9,
    of_inputs.change_one_type: 4,
    of_inputs.use_hard_values: 5,
    of_inputs.change_a_layout: 3,
    of_inputs.ask_for_gradients: 4,
    of_inputs.change_a_size: 2,
    of_inputs.share_memory: 1,
    of_inputs.pass_a_constant_in: 1,
    of_marks.move_an_edge: 5,
}
OF_THE_WHOLE: dict[Twist, int] = {
    of_marks.mark_a_statement: 1,
    of_marks.drop_a_mark: 1,
    of_marks.put_in_a_checkpoint: 2,
    of_marks.put_in_a_nested_region: 2,
    of_marks.repeat_with_another_constant: 2,
    of_marks.call_under_autocast: 6,
    of_marks.change_the_settings: 6,
}
_TRIES = 6  # for each twist


@dataclass(frozen=True)
class Twisting:
    """How a program is to be made. Only torch can say which edits are valid, so a worker makes it."""

    pieces: tuple[tuple[str, ...], ...]  # for each, the cases of which the first that runs is taken
    seed: str
    entry: str | None = None  # that a flag has chosen

    @property
    def untwisted(self) -> str:
        return _as_one([each[-1] for each in self.pieces])

    def source(self, runs: Runs) -> str:
        chance = random.Random(self.seed)
        pieces = [next(filter(runs, each[:-1]), each[-1]) for each in self.pieces]
        twisted = [with_twists(each, OF_A_PIECE, chance.choice([1, 1, 2, 2, 3]), chance, runs) for each in pieces]
        if not runs(whole := _as_one(twisted)):  # the pieces have other values once they share a stream of draws
            whole = twisted[0]

        def runs_here(source: str) -> bool:
            return suits(source, self.entry) and runs(source)

        whole = with_twists(whole, OF_THE_WHOLE, chance.choice([0, 0, 1]), chance, runs_here)
        return with_twists(whole, {of_marks.hand_the_writes_to_inductor: 1}, chance.choice([0, 1]), chance, runs_here)


def suits(source: str, entry: str | None) -> bool:
    """Whether the case may go through this entry point in place of its own."""
    settings = constant_in(source, "SETTINGS") or {}
    own = settings.get("entry", "compile" if settings.get("dynamic") or "graph_break" in source else entry)
    return entry in (None, own)


def _as_one(sources: list[str]) -> str:
    return joined(sources) if len(sources) > 1 else sources[0]


def with_twists(source: str, twists: Mapping[Twist, int], count: int, chance: random.Random, runs: Runs) -> str:
    for _ in range(count):
        drawn = chance.choices(list(twists), list(twists.values()), k=_TRIES)
        attempts = filter(None, (twisted(source, each, chance) for each in drawn))
        source = next(filter(runs, attempts), source)
    return source


def twisted(source: str, twist: Twist, chance: random.Random) -> str | None:
    """None if it does not apply."""
    try:
        twist(draft := Draft(source, chance))
    except (LookupError, ValueError):
        return None
    return source_of(draft.tree)
