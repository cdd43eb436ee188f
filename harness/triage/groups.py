"""Grouping findings by cause.

A later finding belongs to a group with a suspect if switching that off cures it. It belongs to any other if it has the
same symptom, and its program has the features that the group's kept through shrinking.
"""

import re
from dataclasses import replace

from harness.core.campaigns import Group
from harness.core.findings import DEATHS, Finding, Verdict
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
    if finding.on_base is False:
        return f"not on the base, {symptom_of(replace(finding, on_base=None))}"
    if finding.known:
        return f"known {finding.known}"
    if finding.may_be_known:
        return f"may be {finding.resembles}"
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


def present_in(program: Program, verdict: Verdict) -> set[str]:
    """A case that is only text has no features, so the traits of its run stand for them."""
    if not program.steps():
        return set(verdict.traits)
    return features_of(program) | {f"op {step.op}" for step in program.steps()}


def essentials_of(shrunk: Program, finding: Finding, verdict: Verdict) -> list[str]:
    if finding.known or finding.may_be_known or (finding.depth != Depth.PARTITION and "raises" in finding.kind):
        return []  # the name, or the place and text of the error, say it all
    if not shrunk.steps():
        is_about_ops = finding.depth != Depth.PARTITION and finding.check != "marks"
        return [each for each in verdict.traits if is_about_ops or not each.startswith(("marked", "marking"))]
    if finding.depth == Depth.PARTITION or finding.kind in DEATHS:
        return sorted(features_of(shrunk) & _ABOUT_STRUCTURE)
    if finding.check == "marks":
        return sorted(features_of(shrunk) & (_ABOUT_STRUCTURE | {"make_fx", "export", "min_cut", "autograd_function"}))
    return sorted(present_in(shrunk, verdict) - _INCIDENTAL - {"op sin", "op add"})


def same_cause(first: Group, second: Group) -> bool:
    """Shrinking can leave a feature that is not needed, so one set of features may hold the other."""
    if not (first.is_understood and second.is_understood):
        return False
    if first.suspect or second.suspect:
        return (first.suspect, first.finding.on_base) == (second.suspect, second.finding.on_base)
    ours, theirs = set(first.essentials), set(second.essentials)
    return first.symptom == second.symptom and (ours <= theirs or theirs <= ours)
