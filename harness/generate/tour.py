"""Programs that between them put each plain op of the table into a region. A few random ones leave many out."""

import random
from collections.abc import Sequence
from dataclasses import replace

from harness.core.settings import Flags
from harness.generate.blocks import Blocks
from harness.generate.choices import Choices
from harness.generate.ops import OPS, Op
from harness.generate.scope import Place
from harness.generate.swarm import draw_swarm
from harness.program.model import Program
from harness.program.tidy import tidied

_OPS_OF_A_PROGRAM = 12
# The other features change a program's structure or settings, or meet a known bug, so they get programs of their own.
_FEATURES = (
    *("pointwise", "broadcast", "keywords", "reduction", "matmul", "views", "movement", "several"),
    *("casts", "booleans", "integers", "inplace", "hard_numbers", "model", "autograd_function", "custom_op"),
)
TOURED = [op for op in OPS if op.feature in _FEATURES]


def tour(seed: str, flags: Flags) -> list[Program]:
    source = random.Random(seed)
    draw = Choices.made_by(source)
    ops = source.sample(TOURED, len(TOURED))
    stages = (ops[start : start + _OPS_OF_A_PROGRAM] for start in range(0, len(ops), _OPS_OF_A_PROGRAM))
    return [tidied(_Stage(draw, flags, each).program()) for each in stages]


class _Stage(Blocks):
    def __init__(self, draw: Choices, flags: Flags, ops: Sequence[Op]) -> None:
        super().__init__(draw, draw_swarm(draw, flags, features=()), OPS, budget=0)
        self._to_visit = ops

    def fill(self, place: Place, more: float) -> None:
        self.mark(place, must_compile=True, fill=self._visit)

    def _visit(self, place: Place) -> None:
        """Each result is an output as it is, since a later op could wash an error out."""
        for op in self._to_visit:
            alone = replace(place, values=[])  # sums of gradients would split the backward into many regions
            self.outputs += [each.value.name for each in self.apply(alone, op)]
            place.values += alone.values
