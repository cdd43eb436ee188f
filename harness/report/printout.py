"""Graphs as text that is the same on any machine, run and worker: no paths, addresses or counters."""

import re
from collections import Counter
from dataclasses import replace

from harness.core.findings import Verdict
from harness.core.graphs import Graph, Op
from harness.core.names import Depth
from harness.core.settings import COMPILE_KEY
from harness.core.text import plural

# Torch's own bookkeeping, which holds counters and differs between versions.
_TORCH_KEYS = ("call_id", "nested_region_config", "fallback_to_eager")


def printout(verdict: Verdict) -> str:
    """Each graph before the pass, and after it with each region's body."""
    sections = []
    symbols: dict[str, str] = {}
    for title, graph in zip(titles(verdict.graphs), verdict.graphs):
        graph = replace(graph, ops=[_renumbered(op, symbols) for op in graph.ops])
        names = names_in(graph)
        sections.append([f"== {title}, before the pass", *_listing(graph, names, {})])
        if verdict.settings.depth != Depth.TRACE:
            sections.append([f"== {title}, after the pass: {plural(len(graph.regions), 'region')}"])
            if graph.regions:
                sections[-1] += _listing(graph, names, graph.region_of())
    return "\n\n".join("\n".join(lines) for lines in sections) + "\n"


def _renumbered(op: Op, symbols: dict[str, str]) -> Op:
    """Torch numbers its symbolic sizes by a hash. A string that looks like one is the user's."""

    def renamed(found: re.Match[str]) -> str:
        return symbols.setdefault(found[0], f"{found[1]}{len(symbols)}") if found[1] else found[0]

    pattern = r"""'[^']*'|"[^"]*"|\b([su])\d+\b"""
    return replace(op, type=re.sub(pattern, renamed, op.type), arguments=re.sub(pattern, renamed, op.arguments))


def titles(graphs: list[Graph]) -> list[str]:
    total = Counter(graph.role for graph in graphs)
    so_far: Counter[str] = Counter()
    found = []
    for graph in graphs:
        so_far[graph.role] += 1
        found.append(f"{graph.role} {so_far[graph.role]}" if total[graph.role] > 1 else graph.role)
    return found


def names_in(graph: Graph) -> list[str]:
    """Numbered afresh, because torch's own numbers count nodes that are long gone."""
    so_far: Counter[str] = Counter()
    names = []
    for op in graph.ops:
        stem = {"input": "in", "constant": "const"}.get(op.kind, op.target.strip("_"))
        if op.kind in ("input", "constant"):
            names.append(f"{stem}{so_far[stem]}")
        else:
            names.append(f"{stem}_{so_far[stem]}" if so_far[stem] else stem)
        so_far[stem] += 1
    return names


def shape_of(graph: Graph) -> str:
    """One line, such as `sin [mul add] sin`, where brackets are a region."""
    home, words = graph.region_of(), []
    for op in _in_running_order(graph, home):
        if op.index not in home:
            if _computes(op):
                words.append(op.target)
        elif op.index == graph.regions[home[op.index]].ops[0]:
            inside = [graph.ops[index] for index in graph.regions[home[op.index]].ops]
            words.append(f"[{' '.join(each.target for each in inside if _computes(each))}]")
    return " ".join(words)


def summary(verdict: Verdict) -> str:
    return " || ".join(shape_of(graph) for graph in verdict.graphs)


def _computes(op: Op) -> bool:
    return op.kind == "tensor" and op.target != "detach"


def _in_running_order(graph: Graph, home: dict[int, int]) -> list[Op]:
    if not home:
        return graph.ops
    position = {index: at for at, index in enumerate(graph.order)}

    def place(op: Op) -> tuple[int, int]:
        if op.index in position and op.kind != "input":
            return position[op.index], op.index
        last = max(graph.regions[home[op.index]].ops) if op.index in home else op.index
        return (-1 if op.kind == "input" and not op.body else len(position) + last), op.index

    return sorted(graph.ops, key=place)


def _listing(graph: Graph, names: list[str], home: dict[int, int]) -> list[str]:
    numbers = {region: at for at, region in enumerate(graph.regions_in_order())}
    paths = dict.fromkeys(op.body for op in graph.ops)
    bodies = {path: at for at, path in enumerate(paths)}
    lines: list[str] = []
    body, region = "", None
    for op in _in_running_order(graph, home):
        if op.body != body:
            body = op.body
            lines.append(f"body {bodies[body]}:")
        indent = "    " if body else ""
        if home.get(op.index) != region and (region := home.get(op.index)) is not None:
            lines.append(f"{indent}region {numbers[region]}{_configs_text(graph, region)}:")
        if region is not None:
            indent += "    "
        lines.append(indent + _line(op, names, bodies))
    return lines


def _configs_text(graph: Graph, region: int) -> str:
    configs = sorted(graph.regions[region].configs.items())
    changed = [f"{key}={value}" for key, value in configs if value != graph.default_configs[key]]
    return f" with {', '.join(changed)}" if changed else ""


def _line(op: Op, names: list[str], bodies: dict[str, int]) -> str:
    arguments = re.sub(r"\{(\d+)\}", lambda found: names[int(found[1])], op.arguments)
    arguments = re.sub(r"'(partitioned_\w+|subgraph_\d+)', |(, )?device=device\([^)]*\)", "", arguments)
    if op.kind == "output":
        return f"return {arguments}"
    target = f"{names[op.index]}: {op.type}" if op.type else names[op.index]
    if op.kind == "input":
        return target
    source = f"{op.target}({arguments})"
    if op.kind == "constant":
        body = bodies.get(f"{op.body}.{op.target}".lstrip("."))
        source = f"body {body}" if body else "constant"
    marks = marks_text(op)
    return f"{target} = {source}  # {marks}" if marks else f"{target} = {source}"


def marks_text(op: Op) -> str:
    keys = sorted((key for key in op.marks if key not in _TORCH_KEYS), key=lambda key: (key != COMPILE_KEY, key))
    return ", ".join(f"{key}={op.marks[key]}" for key in keys)
