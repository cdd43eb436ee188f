"""Grouping findings by cause.

A group has a symptom, and the features that its program kept through shrinking. A later finding belongs
to it if it has the same symptom and its program has those features too.
"""

import re
from dataclasses import replace

from harness.core.campaigns import Group
from harness.core.findings import DEATHS, Finding
from harness.core.names import Depth
from harness.program.features import features_of
from harness.program.model import Program

# A pass sees ops as nodes, so which kind of op it mishandles says little about why.
_ABOUT_STRUCTURE = {
    *("inplace", "random", "effects", "assertions", "dynamic", "data_dependent", "checkpoint", "ids", "configs"),
    *("cond", "while_loop", "scan", "map", "subgraph", "flex", "graph_break", "reload", "sibling_pass", "several"),
}
_INCIDENTAL = {"mark", "one_op", "inference", "zero_dim", "duplicates", "near_duplicates", "nesting", "long", "wide"}


def symptom_of(finding: Finding) -> str:
    if finding.known:
        return f"known {finding.known}"
    if finding.place and finding.place.in_a_pass:
        return f"{finding.culprit}: {symptom_of(replace(finding, place=None))}"
    if finding.kind in DEATHS:
        return finding.kind
    wrong_result = finding.check in ("values", "gradients") or finding.value is not None
    if finding.depth == Depth.PARTITION and finding.check != "layout" and (wrong_result or finding.kind == "raises"):
        return "partition: the graph computes something else"  # one miswiring raises here and miscounts there
    if "raises" in finding.kind:
        gist = re.sub(r"\w*\d\w*|'[^']*'|[(\[].*", "", finding.seen)[:60] if finding.depth != Depth.PARTITION else ""
        return f"{finding.depth}: {finding.where} {finding.seen.partition(':')[0]} {gist}".strip()
    if wrong_result and finding.check != "layout":
        return f"{finding.depth}: {finding.kind}"
    whose_configs = finding.traits[:1] if finding.kind == "configs" else []
    return " ".join([f"{finding.depth}:", finding.check, finding.kind, *whose_configs])


def present_in(program: Program) -> set[str]:
    return features_of(program) | {f"op {step.op}" for step in program.steps()}


def essentials_of(shrunk: Program, finding: Finding) -> list[str]:
    if finding.known or (finding.depth != Depth.PARTITION and "raises" in finding.kind):
        return []  # the name, or the place and text of the error, say it all
    if finding.depth == Depth.PARTITION or finding.kind in DEATHS:
        return sorted(features_of(shrunk) & _ABOUT_STRUCTURE)
    if finding.check == "marks":
        return sorted(features_of(shrunk) & (_ABOUT_STRUCTURE | {"make_fx", "export", "min_cut", "autograd_function"}))
    return sorted(present_in(shrunk) - _INCIDENTAL - {"op sin", "op add"})


def same_cause(first: Group, second: Group) -> bool:
    """Shrinking can leave a feature that is not needed, so one set of features may hold the other."""
    ours, theirs = set(first.essentials), set(second.essentials)
    if first.symptom != second.symptom or (first.repeats is False) != (second.repeats is False):
        return False
    return not second.shrunk or ours <= theirs or theirs <= ours  # unshrunk, its features say nothing
