"""The middle of the road: run a case, then apply every rule."""

import contextlib
import dataclasses
from collections.abc import Callable

import torch

from harness.checks import rules
from harness.core.errors import UsageError
from harness.core.findings import Coverage, Finding, Judged, PlaceInPipeline, Skipped, Verdict, coverage_of, least_of
from harness.core.graphs import UntracedOp
from harness.core.names import Depth, Part, Way
from harness.core.ranks import of_all_ranks
from harness.core.settings import Job
from harness.oracle.failures import finding_for
from harness.oracle.lineage import carry_sources
from harness.oracle.locate import name_first_wrong_region
from harness.oracle.recipe import recipe_of
from harness.oracle.sources import name_sources, untraced_ops
from harness.oracle.traits import traits_of
from harness.run.case import Case, loaded, with_antidotes
from harness.run.compat.dynamo import reset_compiler, without_timing_guards
from harness.run.compat.inductor import needs_a_cpp_template
from harness.run.compiled.kernels import building_quickly
from harness.run.compiled.observe import Observer
from harness.run.compiled.parts import parts_of
from harness.run.heartbeat import beat
from harness.run.limits import naming_the_limit
from harness.run.observation import Observation
from harness.run.targets.pipeline import name_of
from harness.run.trials import Trial
from harness.run.ways import OtherWay, other_ways

_MOST_GRAPH_BREAKS = 3  # to show with a finding


def examine(job: Job) -> Verdict:
    with with_antidotes(job), without_timing_guards(), loaded(job) as case:
        return examine_case(case)


def examine_case(case: Case, trials: list[Trial] | None = None) -> Verdict:
    reset_compiler()
    with naming_the_limit(case.unusual_tensors):
        observer = Observer(case, trials)
        observer.prepare()
        verdict, ways = judge_plain_calls(observer)
    observer.forget_results()
    return with_other_ways(verdict, observer.case, ways, _examine_quickly_first)


def judge_plain_calls(observer: Observer) -> tuple[Verdict, dict[Way, OtherWay]]:
    """Also returns the other ways of calling that apply to the case."""
    ways = {}
    if observer.inductor_failure:
        verdict = _without_inductor(observer)
    else:
        observed = observer.finish()
        verdict = observer.ranks.in_turn(lambda: _judged(observer, observed))
        ways = observer.ranks.gather(other_ways(observed, observer.case.ways))[0]
        if observer.ranks.count > 1:
            verdict = of_all_ranks(observer.ranks.gather(verdict))
    if verdict.findings and not verdict.recipe:
        verdict.recipe = recipe_of(observer.eager)
    return verdict, ways


def with_other_ways(
    verdict: Verdict, case: Case, ways: dict[Way, OtherWay], examine_one: Callable[[Case, OtherWay], Verdict]
) -> Verdict:
    """Each gets a compile of its own. One that has findings lends the verdict those, and what explains them."""
    for at, (way, calls) in enumerate(ways.items()):
        if verdict.findings:
            left = "; ".join(map(str, list(ways.values())[at:]))
            verdict.notes.append(str(Skipped("calls", f"because others fail already, none was made {left}.")))
            break
        settings = dataclasses.replace(case.settings, config={**calls.config, **case.settings.config})
        try:
            other = examine_one(dataclasses.replace(case, settings=settings, ways=(), threads=calls.threads), calls)
        except UsageError as error:
            verdict.notes.append(str(Skipped("calls", f"none was made {calls}. {error}")))
            continue
        about_the_calls = [note for note in other.notes if note.startswith("calls:") or "eager raises" in note]
        verdict.notes = list(dict.fromkeys([*verdict.notes, *about_the_calls]))
        for finding in other.findings:
            finding.way, finding.ops = way, []
            finding.message = f"Called {calls}: {finding.message}"
        if other.findings:
            verdict.findings, verdict.traits, verdict.recipe = other.findings, other.traits, other.recipe
            verdict.settings = settings
    return verdict


def _examine_quickly_first(case: Case, way: OtherWay) -> Verdict:
    """The plain calls have had Inductor's own build of much the same kernels. So has any finding."""
    if case.settings.depth == Depth.INDUCTOR and not torch.distributed.is_initialized():
        with building_quickly():
            verdict = examine_in_a_way(case, way)
        if not verdict.findings:
            return verdict
    return examine_in_a_way(case, way)


def examine_in_a_way(case: Case, way: OtherWay) -> Verdict:
    if way.shortened:
        with contextlib.suppress(UsageError):  # the case needs its full size
            verdict = examine_case(dataclasses.replace(case, shortened=way.shortened), way.trials)
            note = "all but the first had the inputs' size {} cut to {}."
            verdict.notes.append(str(Skipped("calls", note.format(*way.shortened))))
            return verdict
    return examine_case(case, way.trials)


def _without_inductor(observer: Observer) -> Verdict:
    """This shows whose fault a failure to compile is, and lets the other rules see the pass get to the end."""
    case = observer.case
    settings = dataclasses.replace(case.settings, depth=Depth.PARTITION)
    trials = [each.trial for each in observer.eager.calls]
    verdict = examine_case(dataclasses.replace(case, settings=settings, ways=()), trials)
    verdict.settings = case.settings
    assert observer.inductor_failure
    if case.settings.interprets_kernels and needs_a_cpp_template(observer.inductor_failure.error):
        verdict.coverage["kernels"] = {"judged": 0, "total": 1}
        verdict.notes.append(str(Skipped("kernels", "skipped, because on a CPU one op has only a C++ template.")))
    elif not any(finding.kind == "compiling raises" for finding in verdict.findings):
        verdict.findings.append(finding_for("runs", observer.inductor_failure, Depth.INDUCTOR))
        _place_in_the_pipeline(verdict.findings[-1], case, parts_of(observer.finish())[-1])
    for check in ("values", "gradients"):
        verdict.coverage[check]["judged"] = 0
    verdict.notes.append(str(Skipped("Inductor's numbers", "not compared, because compiling failed.")))
    return verdict


def _judged(observer: Observer, observed: Observation) -> Verdict:
    beat("checking", patience=10)
    parts = parts_of(observed)
    name_sources(parts[0])
    for rewrite in observed.rewrites:
        carry_sources(rewrite)
    verdict = Verdict(observed.settings, str(torch.__version__), graphs=list(observed.graphs))
    verdict.traits = sorted({trait for part in parts if Part.A_PASS not in part.parts for trait in traits_of(part)})
    verdict.outputs = sum(not isinstance(each, str) for each in observed.eager[0].result.outputs.values())
    verdict.notes = list(dict.fromkeys(map(str, observed.notes)))
    verdict.notes += [f"state: {each}" for each in observer.case.state.snapshot.shortcomings()]
    verdict.untraced = [UntracedOp(op.key.name, op.module, op.line) for op in untraced_ops(parts[0])]
    verdict.source_lines = observed.eager_log.places.source_lines
    coverages = [_judge_part(observer, part, verdict) for part in parts]
    verdict.coverage = coverage_of(least_of(coverages))
    return verdict


def _judge_part(observer: Observer, part: Observation, verdict: Verdict) -> Coverage:
    coverage: Coverage = {}
    for outcome in (outcome for each in rules() for outcome in each.apply(part)):
        if isinstance(outcome, Judged):
            counts = coverage.setdefault(outcome.check, {"judged": 0, "total": 0})
            counts["judged"] += outcome.judged
            counts["total"] += outcome.total
            if outcome.check == "marks":
                _note_judged_ops(part, outcome)
        elif not isinstance(outcome, Finding):
            if isinstance(outcome, Skipped) and str(outcome) not in verdict.notes:
                verdict.unjudged_elements += outcome.elements
            verdict.notes = list(dict.fromkeys([*verdict.notes, str(outcome)]))
        elif outcome.depth > Depth.TRACE or Part.TRACING in part.parts:  # or it is an earlier part's
            name_first_wrong_region(observer, part, outcome)
            _place_in_the_pipeline(outcome, observer.case, part)
            if outcome.kind in ("untraced", "nothing compiled"):
                outcome.graph_breaks = observer.explained_breaks[:_MOST_GRAPH_BREAKS]
            verdict.findings.append(outcome)
    return coverage


def _note_judged_ops(part: Observation, judged: Judged) -> None:
    for number, graph in enumerate(part.graphs):
        for op in graph.ops:
            op.judged = (number, op.index) in judged.ops


def _place_in_the_pipeline(finding: Finding, case: Case, part: Observation) -> None:
    pipeline = case.pipeline
    if pipeline is not case.compiler:
        return
    if Part.A_PASS in part.parts:
        finding.culprit = part.rewrites[-1].name
        finding.place = PlaceInPipeline(len(part.rewrites) - 1, in_a_pass=True, exact=part.exact)
    elif finding.depth > Depth.TRACE:
        finding.culprit = name_of(pipeline.compiler) if finding.depth == Depth.PARTITION else None
        finding.place = PlaceInPipeline(len(pipeline.passes), False, in_torchs_pass=pipeline.ends_in_torchs_pass)
    if pipeline.passes and Part.COMPILER not in part.parts:
        finding.ops = []  # they are those of other graphs than a report shows
