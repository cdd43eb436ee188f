"""The values that exist while a program is being built, and what is known of each."""

import itertools
from dataclasses import dataclass, field, replace

from harness.generate import shapes
from harness.generate.choices import Choices
from harness.generate.swarm import Swarm
from harness.program.model import Input, Shape, Statement, Value

_BOUNDS = {"positive": 4, "negative": 5, "large": 36, "tiny": 4, "equal rows": 4}
_LONG = ((2049, 2), (2, 2049), (4099,), (1025, 4), (257, 17), (17, 257))
_AWKWARD = (*_LONG, (33, 9), (9, 33), (5, 17), (3, 9, 17))


@dataclass
class Memory:
    """What holds for a value and all its views."""

    bound: float
    positive: bool = False
    grad: bool = False
    saved: bool = False  # by autograd, so a write would break the backward
    external: bool = False  # an input or a buffer


@dataclass(eq=False)
class Known:
    value: Value
    memory: Memory
    writable: bool = False


@dataclass
class Place:
    """Where the next statement goes."""

    body: list[Statement] = field(default_factory=list)
    values: list[Known] = field(default_factory=list)
    inside: frozenset[str] = frozenset()  # kinds of block
    marks: int = 0  # how many are open

    def within(self, kind: str, marks: int = 0) -> "Place":
        return replace(self, body=[], inside=self.inside | {kind}, marks=self.marks + marks)


class Inputs:
    """Makes inputs when the program finds that it needs them."""

    def __init__(self, draw: Choices, swarm: Swarm) -> None:
        self.draw, self.swarm = draw, swarm
        self.made: list[Input] = []
        self.numbers = itertools.count()
        dtypes = [name for name in ("float64", "bfloat16", "float16") if name in swarm]
        self.dtype = draw.pick(dtypes) if dtypes and draw.chance(0.7) else "float32"

    def shape(self, rule: shapes.Rule = shapes.same) -> Shape:
        draw, swarm = self.draw, self.swarm
        if "zero_dim" in swarm and rule.fits(()) and draw.chance(0.4):
            return ()
        rank = min(max(draw.pick([2, 2, 2, 1, 3, 2, 3, 4]), rule.ranks[0]), rule.ranks[1])
        shape: Shape = tuple(draw.pick(shapes.SIZES[: 4 if rank == 4 else None]) for _ in range(rank))
        if "large" in swarm and rank:
            shape = (draw.pick([33, 64]), draw.pick([48, 67]))[-rank:]
        if "empty" in swarm and rank and draw.chance(0.3):
            shape = (0, *shape[1:])
        if "dynamic" in swarm and rank and draw.chance(0.8):
            shape = ("n", *shape[1:])
        return shape if rule.fits(shape) else (4,) * rank

    def awkward_shape(self, rule: shapes.Rule, long: bool = False) -> Shape:
        """Just past a vector's width, or long enough for an error to add up and for threads to share."""
        fitting = [shape for shape in _AWKWARD if rule.fits(shape)]
        if long:
            fitting = [shape for shape in fitting if shape in _LONG] or fitting
        return self.draw.pick(fitting) if fitting else self.shape(rule)

    def new(self, place: Place, shape: Shape, dtype: str, to_write: bool = False) -> Known:
        draw, swarm = self.draw, self.swarm
        is_float = "float" in dtype
        grad = is_float and not to_write and "inference" not in swarm and not draw.chance(0.2)
        role, layout = "argument", "contiguous"
        if "module" in swarm and self.made and all(isinstance(size, int) for size in shape) and draw.chance(0.6):
            role = "parameter" if grad else "buffer"
        if "strided" in swarm and draw.chance(0.6):
            layouts = ["sliced", "offset"]
            if len(shape) >= 2:
                layouts += ["transposed", "transposed"]
            if shape and not to_write:
                layouts.append("expanded")
            layout = draw.pick(layouts)
        finite = not (is_float and "non_finite" in swarm and draw.chance(0.5))
        value = Value(f"{'x' if role == 'argument' else 'w'}{next(self.numbers)}", shape, dtype)
        values = "normal"
        if is_float and ("odd_inputs" in swarm or "hard_numbers" in swarm) and draw.chance(0.6):
            values = draw.pick(list(_BOUNDS))
        self.made.append(Input(value, grad, role, layout, finite, values=values))
        writable = "input_writes" in swarm and not grad and layout != "expanded"
        known = Known(value, Memory(_BOUNDS.get(values, 4), grad=grad, external=True), writable)
        place.values.append(known)
        return known
