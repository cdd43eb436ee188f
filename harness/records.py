"""What a run leaves behind, as plain data that needs no torch to read."""

from dataclasses import dataclass, field
from typing import Any

from harness.settings import Settings

# Annotation keys to their values' canonical text.
Marks = dict[str, str]


@dataclass(frozen=True)
class Request:
    """What a mark asks of the pass."""

    region_id: str | None = None
    configs: tuple[tuple[str, str], ...] = ()


@dataclass
class Op:
    """One node of a graph, as it stood before the pass."""

    index: int
    name: str
    kind: str  # input, constant, tensor, size, item (of a tuple) or output
    target: str
    arguments: str  # with {n} where the op with index n is read
    inputs: tuple[int, ...]
    type: str
    marks: Marks
    request: Request | None
    body: str  # the higher-order op's body that holds it, or ""
    effect: str = ""  # write, draw or other
    reads: tuple[int, ...] = ()  # storages, numbered within the graph
    writes: tuple[int, ...] = ()
    contiguous: bool = True
    numbered: bool = True  # it has the `seq_nr` by which torch links a backward op to its forward op
    made_by: Request | None = None  # for an input: the request of the forward op that saved it
    block: int | None = None  # the checkpointed block
    line: str = ""
    module: str = ""


@dataclass
class Region:
    """One call of the region compiler."""

    ops: list[int]
    configs: dict[str, str]  # the value that it was compiled with, for each config that a mark names
    nested: bool = False


@dataclass
class Graph:
    role: str  # forward, backward, or step where one graph holds both
    ops: list[Op]
    regions: list[Region] = field(default_factory=list)
    default_configs: dict[str, str] = field(default_factory=dict)
    left_outside: set[int] = field(default_factory=set)  # ops still in the graph that came back
    order: list[int] = field(default_factory=list)  # in which that graph runs the ops, its regions' included
    lines: set[str] = field(default_factory=set)  # the source lines that torch says it traced

    def regions_in_order(self) -> list[int]:
        """By their first ops. This is how regions are numbered for people."""
        return sorted(range(len(self.regions)), key=lambda number: min(self.regions[number].ops, default=-1))

    def region_of(self) -> dict[int, int]:
        return {index: number for number, region in enumerate(self.regions) for index in region.ops}


@dataclass
class Finding:
    check: str  # the rule
    kind: str  # the way in which it was broken
    depth: str  # the cheapest run that showed it
    message: str
    expected: str = ""
    seen: str = ""
    ops: list[tuple[int, int]] = field(default_factory=list)  # (graph, op index)
    traits: list[str] = field(default_factory=list)  # facts about this finding, for known-finding matchers
    details: dict[str, Any] = field(default_factory=dict)  # what a repro file needs
    stage: str | None = None
    known: str | None = None
    repro: str | None = None


@dataclass
class Verdict:
    settings: Settings
    torch_version: str
    findings: list[Finding] = field(default_factory=list)
    graphs: list[Graph] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    traits: list[str] = field(default_factory=list)  # facts about the whole case
    outputs: int = 0  # how many values it returns

    def count(self, *roles: str) -> int:
        """How many regions were compiled, in graphs of these roles or in all."""
        return sum(len(graph.regions) for graph in self.graphs if not roles or graph.role in roles)
