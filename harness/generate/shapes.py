"""Shape rules. Given the first operand's shape, a rule settles the op's parameters and all other shapes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from harness.generate.choices import Choices
from harness.program.model import Shape, Size

SIZES = (4, 3, 2, 5, 8, 6, 1, 17)
_LARGEST_N = 14


@dataclass
class Plan:
    results: list[Shape]
    others: list[Shape] = field(default_factory=list)  # of the further operands; the first's shape by default
    parameters: dict[str, Any] = field(default_factory=dict)
    terms: int = 1  # how many values are summed into one


@dataclass(frozen=True)
class Rule:
    plan: Callable[[Choices, Shape], Plan]
    ranks: tuple[int, int] = (0, 4)
    least: int = 0  # the smallest size that it takes
    most: int = 5000  # elements
    static: bool = False
    data_dependent: bool = False  # whether it takes data-dependent sizes
    keeps_shape: bool = False  # and needs no operand of another

    def fits(self, shape: Shape) -> bool:
        if any("u" in str(size) for size in shape):
            return self.data_dependent
        return (
            self.ranks[0] <= len(shape) <= self.ranks[1]
            and all(smallest(size) >= self.least for size in shape)
            and elements(shape) <= self.most
            and not (self.static and any(isinstance(size, str) for size in shape))
        )


def rule(**limits: Any) -> Callable[[Callable[[Choices, Shape], Plan]], Rule]:
    return lambda plan: Rule(plan, **limits)


def smallest(size: Size) -> int:
    return size if isinstance(size, int) else eval(size, {"n": 9})


def elements(shape: Shape) -> int:
    """At most."""
    return math.prod(map(_largest, shape))


def _largest(size: Size) -> int:
    if isinstance(size, int):
        return size
    return 64 if "u" in size else eval(size, {"n": _LARGEST_N})


def combine(first: Size, sign: str, second: Size) -> Size:
    text = f"({first} {sign} {second})"
    if sign == "*" and 0 in (first, second):
        return 0
    return eval(text) if isinstance(first, int) and isinstance(second, int) else text


def _with(shape: Shape, dim: int, *sizes: Size) -> Shape:
    return (*shape[:dim], *sizes, *shape[dim + 1 :])


def _dim(draw: Choices, shape: Shape) -> tuple[int, int]:
    """A dimension, and how it is spelled."""
    dim = draw.integer(0, len(shape) - 1)
    return dim, dim - len(shape) if draw.chance(0.3) else dim


@rule(data_dependent=True, keeps_shape=True)
def same(draw: Choices, shape: Shape) -> Plan:
    return Plan([shape])


@rule(data_dependent=True, keeps_shape=True)
def nothing(draw: Choices, shape: Shape) -> Plan:
    return Plan([])


@rule()
def pair(draw: Choices, shape: Shape) -> Plan:
    return Plan([shape, shape])


@rule(ranks=(1, 4))
def broadcast(draw: Choices, shape: Shape) -> Plan:
    other = draw.pick([shape[1:], _with(shape, draw.integer(0, len(shape) - 1), 1), ()])
    return Plan([shape], [other])


@rule(ranks=(1, 4), least=1, keeps_shape=True)
def along(draw: Choices, shape: Shape) -> Plan:
    dim, spelled = _dim(draw, shape)
    return Plan([shape], parameters={"dim": spelled}, terms=elements((shape[dim],)))


@rule(ranks=(1, 4), least=1)
def along_twice(draw: Choices, shape: Shape) -> Plan:
    return Plan([shape, shape], parameters={"dim": _dim(draw, shape)[1]})


@rule(ranks=(2, 4), least=1, keeps_shape=True)
def matrices(draw: Choices, shape: Shape) -> Plan:
    return Plan([shape], terms=elements(shape[-2:]))


@rule(ranks=(1, 4), least=3)
def normalized(draw: Choices, shape: Shape) -> Plan:
    return Plan([shape], [shape[-1:]] * 2)


def reduced(results: int = 1, least: int = 0) -> Rule:
    def plan(draw: Choices, shape: Shape) -> Plan:
        (dim, spelled), keep = _dim(draw, shape), draw.chance(0.4)
        result = _with(shape, dim, 1) if keep else _with(shape, dim)
        return Plan([result] * results, parameters={"dim": spelled, "keep": keep}, terms=elements((shape[dim],)))

    return Rule(plan, ranks=(1, 4), least=least)


@rule(ranks=(1, 4), least=1, static=True)
def without_the_longest(draw: Choices, shape: Shape) -> Plan:
    dim = shape.index(max(shape))
    return Plan([_with(shape, dim)], parameters={"dim": dim}, terms=int(shape[dim]))


@rule(data_dependent=True)
def total(draw: Choices, shape: Shape) -> Plan:
    return Plan([()], terms=elements(shape))


@rule(least=1)
def total_of_some(draw: Choices, shape: Shape) -> Plan:
    return Plan([()])


@rule(ranks=(1, 3), least=1)
def product(draw: Choices, shape: Shape) -> Plan:
    square = draw.chance(0.5) and isinstance(shape[-1], int) and shape[-1] < 128  # a long row's square is huge
    columns = shape[-1] if square else draw.pick(SIZES)
    return Plan([(*shape[:-1], columns)], [(shape[-1], columns), (columns,)], terms=elements(shape[-1:]))


@rule(ranks=(1, 3), least=1)
def linear(draw: Choices, shape: Shape) -> Plan:
    columns = draw.pick(SIZES)
    return Plan([(*shape[:-1], columns)], [(columns, shape[-1]), (columns,)], terms=elements(shape[-1:]))


@rule(ranks=(2, 3), least=1, most=600)
def gram(draw: Choices, shape: Shape) -> Plan:
    return Plan([(*shape[:-1], shape[-2])], terms=elements(shape[-1:]))


@rule(ranks=(1, 1), most=64)
def outer(draw: Choices, shape: Shape) -> Plan:
    return Plan([shape * 2])


@rule(ranks=(2, 4))
def transposed(draw: Choices, shape: Shape) -> Plan:
    return Plan([(*shape[:-2], shape[-1], shape[-2])])


@rule(ranks=(2, 4))
def rotated(draw: Choices, shape: Shape) -> Plan:
    return Plan([(*shape[1:], shape[0])], parameters={"order": (*range(1, len(shape)), 0)})


@rule(ranks=(2, 4))
def merged(draw: Choices, shape: Shape) -> Plan:
    return Plan([(combine(shape[0], "*", shape[1]), *shape[2:])])


@rule(ranks=(0, 3), most=600)
def stacked(draw: Choices, shape: Shape) -> Plan:
    dim = draw.integer(0, len(shape))
    return Plan([(*shape[:dim], 2, *shape[dim:])], parameters={"dim": dim})


@rule(ranks=(0, 3))
def unsqueezed(draw: Choices, shape: Shape) -> Plan:
    dim = draw.integer(0, len(shape))
    return Plan([(*shape[:dim], 1, *shape[dim:])], parameters={"dim": dim})


@rule(ranks=(0, 3), most=600)
def expanded(draw: Choices, shape: Shape) -> Plan:
    return Plan([(2, *shape)])


@rule(ranks=(1, 4), least=1)
def selected(draw: Choices, shape: Shape) -> Plan:
    dim, spelled = _dim(draw, shape)
    return Plan([_with(shape, dim)], parameters={"dim": spelled})


def resized(size: Callable[[Size], list[Size]], least: int = 0, most: int = 5000) -> Rule:
    """For ops that change the first size. `size` gives that of each result."""
    return Rule(lambda draw, shape: Plan([(s, *shape[1:]) for s in size(shape[0])]), (1, 4), least, most)


@rule(ranks=(1, 4), most=600, data_dependent=True)
def joined(draw: Choices, shape: Shape) -> Plan:
    dim = 0 if "u" in str(shape) else draw.integer(0, len(shape) - 1)
    return Plan([_with(shape, dim, combine(shape[dim], "*", 2))], parameters={"dim": dim})


@rule(ranks=(2, 2), least=1, static=True)
def diagonal(draw: Choices, shape: Shape) -> Plan:
    return Plan([(min(map(int, shape)),)])


@rule(ranks=(1, 4), least=2)
def top_two(draw: Choices, shape: Shape) -> Plan:
    return Plan([(*shape[:-1], 2)] * 2)


@rule(ranks=(2, 3), least=2, static=True)
def pooled(draw: Choices, shape: Shape) -> Plan:
    return Plan([(*shape[:-1], int(shape[-1]) // 2)])


@rule(ranks=(2, 3), least=2, static=True)
def convolved(draw: Choices, shape: Shape) -> Plan:
    return Plan([(*shape[:-2], 2, shape[-1])], [(2, shape[-2], 3)], terms=3 * int(shape[-2]))


@rule(ranks=(1, 4), least=1)
def measured(draw: Choices, shape: Shape) -> Plan:
    dim = draw.integer(0, len(shape) - 1)
    return Plan([(shape[dim],)], parameters={"dim": dim})


def unknown(count: int) -> Rule:
    """The result has a new data-dependent size. The builder numbers it."""
    return Rule(lambda draw, shape: Plan([("u?",)] * count), ranks=(1, 4), least=1, most=600)


@rule(ranks=(2, 2), least=2, static=True, most=600)
def with_a_row_for_each_expert(draw: Choices, shape: Shape) -> Plan:
    return Plan([shape], [(3, shape[1])])


@rule(ranks=(2, 3), least=2, static=True)
def with_channels(draw: Choices, shape: Shape) -> Plan:
    return Plan([shape], [shape[1:2]] * 2)


@rule(ranks=(3, 3), least=2, static=True, most=600)
def stretched(draw: Choices, shape: Shape) -> Plan:
    return Plan([(*shape[:2], int(int(shape[2]) * 1.3))])
