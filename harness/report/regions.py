"""Where each region came from, and why it is not one with the region before."""

from collections.abc import Iterable
from dataclasses import dataclass

from harness.core.graphs import Graph
from harness.core.separation import Separation
from harness.core.text import op_at


@dataclass(frozen=True)
class RegionInfo:
    graph: str  # forward, backward or step
    ops: list[str]
    lines: list[str]
    modules: list[str]
    apart_because: str  # why it is not one with the region before


def regions_of(graph: Graph) -> list[RegionInfo]:
    separation, order = Separation(graph), graph.regions_in_order()
    found = []
    for at, number in enumerate(order):
        ops = graph.tensor_ops_in(number)
        lines = _distinct(op.line for op in ops)
        modules = _distinct(op.module for op in ops)
        reason = _why_apart(separation, order[at - 1], number) if at else ""
        found.append(RegionInfo(graph.role, [op.target for op in ops], lines, modules, reason))
    return found


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for name in names if name))


def _why_apart(separation: Separation, first: int, second: int) -> str:
    reason = separation.reason(first, second) or "no reason"
    op = separation.between(first, second) if reason == "a path between them" else None
    if op is None:
        return reason
    if op.request:
        return f"{reason}, through {op_at(op.target, op.line)}"
    return f"{reason}, through the unmarked {op_at(op.target, op.line)}"
