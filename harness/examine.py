"""The middle of the road: run a case, then apply every rule."""

import dataclasses

import torch

from harness.checks import rules
from harness.core.findings import Finding, Verdict
from harness.core.names import Depth
from harness.core.settings import Job
from harness.oracle.failures import finding_for
from harness.oracle.locate import name_first_wrong_region
from harness.oracle.pairing import name_sources
from harness.oracle.recipe import recipe_of
from harness.oracle.traits import traits_of
from harness.run.case import Case, loaded
from harness.run.compat.dynamo import reset_compiler
from harness.run.heartbeat import beat
from harness.run.observe import Observer


def examine(job: Job) -> Verdict:
    with loaded(job) as case:
        return examine_case(case)


def examine_case(case: Case) -> Verdict:
    reset_compiler()
    observer = Observer(case)
    observer.prepare()
    return conclude(observer)


def conclude(observer: Observer) -> Verdict:
    verdict = _without_inductor(observer) if observer.inductor_failure else _judged(observer)
    for finding in verdict.findings:
        finding.fill_details()
    if verdict.findings and not verdict.recipe:
        verdict.recipe = recipe_of(observer)
    return verdict


def _without_inductor(observer: Observer) -> Verdict:
    """This shows whose fault a failure to compile is, and lets the other rules see the pass get to the end."""
    case = observer.case
    settings = dataclasses.replace(case.settings, depth=Depth.PARTITION)
    verdict = examine_case(dataclasses.replace(case, settings=settings))
    verdict.settings = case.settings
    if observer.inductor_failure and not any(finding.kind == "compiling raises" for finding in verdict.findings):
        verdict.findings.append(finding_for("runs", observer.inductor_failure, Depth.INDUCTOR))
    return verdict


def _judged(observer: Observer) -> Verdict:
    observed = observer.finish()
    beat("checking", patience=10)
    name_sources(observed)
    outcomes = [*observed.notes, *(outcome for each in rules() for outcome in each.apply(observed))]
    findings = [each for each in outcomes if isinstance(each, Finding)]
    for finding in findings:
        name_first_wrong_region(observer, finding)
    notes = [str(each) for each in outcomes if not isinstance(each, Finding)]
    return Verdict(
        settings=observed.settings,
        torch_version=str(torch.__version__),
        findings=findings,
        graphs=list(observed.graphs),
        notes=list(dict.fromkeys(notes)),
        traits=traits_of(observed),
        outputs=sum(not isinstance(each, str) for each in observed.eager[0].result.outputs.values()),
    )
