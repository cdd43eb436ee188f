"""The middle of the road: run a case, then apply every rule."""

import dataclasses

import torch

from harness.checks import runs
from harness.checks.compare import difference
from harness.checks.rules import RULES
from harness.records import Finding, Verdict
from harness.run import torch_api
from harness.run.case import Case, loaded
from harness.run.eager import EagerOp
from harness.run.heartbeat import beat
from harness.run.locate import first_wrong_region
from harness.run.observe import Observation, Observer
from harness.run.tracer import Key
from harness.settings import Job
from harness.triage.traits import traits_of


def examine(job: Job) -> Verdict:
    with loaded(job) as case:
        return examine_case(case)


def examine_case(case: Case) -> Verdict:
    torch_api.reset_compiler()
    observer = Observer(case)
    observer.prepare()
    return conclude(observer)


def conclude(observer: Observer) -> Verdict:
    case = observer.case
    if observer.inductor_failure:
        # A run without Inductor shows whose fault it is, and lets the other rules see the pass get to the end.
        settings = dataclasses.replace(case.settings, depth="partition")
        verdict = examine_case(dataclasses.replace(case, settings=settings))
        verdict.settings = case.settings
        if not any(finding.kind == "compiling raises" for finding in verdict.findings):
            verdict.findings.append(runs.raised("runs", observer.inductor_failure, "inductor"))
        return verdict
    seen = observer.finish()
    beat("checking", patience=10)
    _name_sources(seen)
    findings = [finding for rule in RULES for finding in rule(seen)]
    for finding in findings:
        if "index" in finding.details and finding.depth != "trace":
            _name_first_wrong_region(observer, finding)
    notes = list(dict.fromkeys(seen.notes))
    traits = traits_of(seen) + ["has state"] * bool(case.state.tensors())
    outputs = sum(not isinstance(each, str) for each in seen.eager[0].outputs.values())
    return Verdict(case.settings, str(torch.__version__), findings, seen.graphs, notes, traits, outputs)


def _name_sources(seen: Observation) -> None:
    """Give each node the source line and module of the eager op that it pairs with."""
    twins: dict[Key, list[EagerOp]] = {}
    for each in reversed(seen.eager_log.ops):
        twins.setdefault(each.key, []).append(each)
    by_result = {op.key.results[0]: op for op in reversed(seen.eager_log.ops) if not op.view}
    for ran in seen.runs["trace"].log.ops:
        left = twins.get(ran.key, [])  # equal ops pair up in order
        source = left.pop() if len(left) > 1 else left[0] if left else by_result.get(ran.key.results[0])
        if ran.nodes and source:
            op = seen.graphs[ran.graph].ops[ran.nodes[-1]]
            op.line, op.module = source.line, source.module


def _name_first_wrong_region(observer: Observer, finding: Finding) -> None:
    if place := first_wrong_region(observer, finding, difference):
        graph = observer.seen.graphs[place[0]]
        members = graph.regions[place[1]].ops
        lines = ", ".join(list(dict.fromkeys(graph.ops[index].line for index in members if graph.ops[index].line))[:4])
        number = graph.regions_in_order().index(place[1])
        finding.details["first"] = f"{graph.role} region {number}" + f" ({lines})" * bool(lines)
        finding.ops = [(place[0], index) for index in members]
