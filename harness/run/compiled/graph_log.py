"""The log of what the graphs ran."""

from dataclasses import dataclass, field
from typing import NamedTuple

from harness.run.tracer import Key, Sample


class GraphOp(NamedTuple):
    """An op that a graph ran."""

    order: int
    key: Key
    graph: int
    nodes: tuple[int, ...]  # with no pass: the op's node, after those of the higher-order ops round it
    region: int | None  # with the pass: the region that it ran in
    view: bool
    random: bool
    contiguous: bool  # all its results
    in_a_backward: bool


@dataclass
class RunLog:
    ops: list[GraphOp] = field(default_factory=list)
    samples: dict[int, Sample] = field(default_factory=dict)
    saved: list[tuple[int, int]] = field(default_factory=list)  # bits and bytes of what forwards made for backwards
    peak_bytes: int = 0
