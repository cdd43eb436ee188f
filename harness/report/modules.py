"""A model as a tree of modules, each with its share of ops compiled and judged. Layers that are alike are folded."""

import itertools
from dataclasses import dataclass, field

from harness.core.findings import Verdict
from harness.report.printout import titles
from harness.report.regions import RegionInfo, regions_of

_MOST_OPS_DRAWN = 80  # beside the text; larger graphs are behind a click


@dataclass(frozen=True)
class OpenedRegion:
    title: str
    info: RegionInfo
    lines: list[tuple[str, str]]  # each place with its text
    code: str


@dataclass
class Module:
    """The counts include its children's ops, forward and backward."""

    label: str
    ops: int = 0
    compiled: int = 0
    judged: int | None = None
    flagged: bool = False  # a finding names one of its ops
    copies: int = 1
    own_ops: list[tuple[str, bool]] = field(default_factory=list)  # each with whether it is compiled
    children: list["Module"] = field(default_factory=list)
    regions: list[OpenedRegion] = field(default_factory=list)  # those that no child holds whole

    @property
    def is_large(self) -> bool:
        return self.ops > _MOST_OPS_DRAWN

    @property
    def starts_open(self) -> bool:
        """Down to the modules that are compiled whole or not at all."""
        return self.flagged or 0 < self.compiled < self.ops or self.label == _ROOT

    @property
    def likeness(self) -> object:
        children = [(each.label, each.copies, each.likeness) for each in self.children]
        return sorted(self.own_ops), self.judged, self.flagged, len(self.regions), children


_ROOT = "all"


def module_tree(verdict: Verdict) -> Module:
    modules = {"": Module(_ROOT)}

    def path_to(name: str) -> list[Module]:
        parent, _, label = name.rpartition(".")
        above = path_to(parent) if name else []
        if name not in modules:
            modules[name] = Module(label)
            above[-1].children.append(modules[name])
        return [*above, modules[name]]

    def count(name: str, op: str, compiled: bool, judged: bool | None, flagged: bool) -> None:
        path = path_to(name)
        path[-1].own_ops.append((op, compiled))
        for module in path:
            module.ops += 1
            module.compiled += compiled
            module.flagged |= flagged
            if judged is not None:
                module.judged = (module.judged or 0) + judged

    flagged = {tuple(place) for finding in verdict.findings for place in finding.ops}
    for number, (title, graph) in enumerate(zip(titles(verdict.graphs), verdict.graphs)):
        compiled = graph.compiled_ops()
        for op in graph.ops:
            if op.kind == "tensor" and op.gives_a_tensor:
                count(op.module, op.target, op.index in compiled, op.judged, (number, op.index) in flagged)
        for at, (region, info) in enumerate(zip(graph.regions_in_order(), regions_of(graph))):
            lines = [(place, verdict.source_lines.get(place, "")) for place in info.lines]
            opened = OpenedRegion(f"{title} region {at}", info, lines, graph.regions[region].code)
            path_to(_holding_all(info.modules))[-1].regions.append(opened)
    for each in verdict.untraced:
        count(each.module, each.name, compiled=False, judged=False, flagged=False)
    _fold(modules[""])
    return modules[""]


def _holding_all(names: list[str]) -> str:
    levels = zip(*(name.split(".") for name in names))
    return ".".join(level[0] for level in itertools.takewhile(lambda level: len(set(level)) == 1, levels))


def _fold(module: Module) -> None:
    """Each run of numbered siblings that are alike becomes its first, with a label such as 1 to 11."""
    kept: list[Module] = []
    for child in module.children:
        _fold(child)
        if kept and _continues(kept[-1], child):
            kept[-1].label = f"{kept[-1].label.split()[0]} to {child.label}"
            kept[-1].copies += 1
        else:
            kept.append(child)
    module.children = kept


def _continues(run: Module, child: Module) -> bool:
    last = run.label.rpartition(" ")[2]
    follows = last.isdecimal() and child.label == str(int(last) + 1)
    return follows and not child.flagged and run.likeness == child.likeness
