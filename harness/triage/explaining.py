"""What a repro has beside its finding: a small case that shows it, its suspect, and whether it needs a mark."""

import ast
import contextlib
import functools
import tempfile
import time
from dataclasses import dataclass, field, replace

from harness.core.errors import UsageError
from harness.core.findings import DEATHS, Finding, Verdict
from harness.core.names import Depth, Manner
from harness.core.settings import Job, Settings
from harness.known.lists import Known
from harness.triage.blame import at_depth, needed_for
from harness.triage.cutting import Cutter
from harness.triage.groups import symptom_of
from harness.triage.lab import Lab
from harness.triage.naming import name_known
from harness.triage.statements import StatementShrinker, only_computes
from harness.triage.suspects import Effect, effect_of, find_the_suspect

FEW_OPS = 6  # in the forward; a case with no more is left as it is
_MANY_OPS = 10
_SECONDS_TO_SHRINK = 600
_ABOUT_MARKS = ("marks", "kept", "placement", "regions", "nested", "promises")


@dataclass
class Example:
    """A case that shows a finding. A model that was checked from Python has no source."""

    job: Job
    finding: Finding
    verdict: Verdict
    notes: list[str] = field(default_factory=list)

    @property
    def ops(self) -> int:
        first = [graph for graph in self.verdict.graphs if graph.role != "backward" and not graph.call]
        return len(self.verdict.untraced) + sum(op.kind == "tensor" for graph in first for op in graph.ops)


def examples_of(findings: list[Finding], verdict: Verdict, job: Job, lab: Lab, known: Known) -> list[Example]:
    """It also fills in each finding's `suspect` and `needs_mark`."""
    examples: list[Example] = []
    for finding in findings:
        control = replace(needed_for(verdict, job), antidotes=tuple(finding.antidotes))
        whole = Example(at_depth(control, finding.depth), finding, verdict)
        example = _Reduction(whole, lab, known).run([each.job.source for each in examples])
        trace_the_cause(example, lab)
        if example is not whole:
            _carry_over(example, whole, lab)
        examples.append(example)
    return examples


def trace_the_cause(example: Example, lab: Lab) -> None:
    finding, recipe = example.finding, example.finding.recipe or example.verdict.recipe
    find_the_suspect(finding, example.job, lab)
    if finding.check in _ABOUT_MARKS or finding.depth == Depth.PARTITION:  # with no mark the pass does nothing
        finding.needs_mark = True
    elif finding.kind not in DEATHS and finding.check not in ("memory", "saved", "random", "collectives"):
        manner = recipe.manners[finding.call] if recipe and finding.call < len(recipe.manners) else Manner.PLAIN
        with contextlib.suppress(UsageError):  # such as for lack of a C++ compiler
            job = at_depth(example.job, Depth.INDUCTOR)
            shows = lab.on_the_case(job, "harness.plainly:shows_with_no_mark", finding, manner)
            finding.needs_mark = None if shows is None else not shows


def _carry_over(small: Example, whole: Example, lab: Lab) -> None:
    ours, theirs = small.finding, whole.finding
    ours.stage, ours.advice, ours.on_base = theirs.stage, theirs.advice, theirs.on_base
    ours.resembles, ours.doubt = theirs.resembles, theirs.doubt
    theirs.suspect, theirs.suspect_at, theirs.needs_mark = ours.suspect, ours.suspect_at, ours.needs_mark
    if ours.suspect and effect_of([ours.suspect], theirs, whole.job, lab) == Effect.NONE:
        small.notes.append(f"Switching off {ours.suspect} cures the repro, but the whole case has another fault too.")


class _Reduction:
    def __init__(self, whole: Example, lab: Lab, known: Known) -> None:
        self.whole, self.lab, self.known = whole, lab, known
        self._deadline = time.monotonic() + _SECONDS_TO_SHRINK
        self._smallest: Example | None = None

    def run(self, earlier: list[str]) -> Example:
        """`earlier` are the sources that other findings of this case were reduced to."""
        whole = self.whole
        is_plain = bool(whole.job.source) and only_computes(whole.job.source)
        if whole.finding.kind in DEATHS or (whole.job.source and whole.ops <= FEW_OPS):
            return whole
        if not any(self._fails(each) for each in earlier if each not in ("", whole.job.source)):
            if is_plain:
                StatementShrinker(whole.job.source, self._fails).shrink()
            if not is_plain or (self._smallest or whole).ops > _MANY_OPS:
                self._cut(self._smallest or whole)
        if self._smallest and (confirmed := self._example_of(self._smallest.job, self.lab)):
            return confirmed
        whole.notes.append("It needs the whole case: no part of that was found to fail in the same way by itself.")
        return whole

    def _cut(self, example: Example) -> None:
        settings, before = example.verdict.settings, self._smallest
        if settings.ranks or (example.verdict.recipe and example.verdict.recipe.has_wrappers):
            return
        literal_of = functools.partial(self.lab.ask, "harness.run.eager.transcribing:literal_of")
        with tempfile.TemporaryDirectory(prefix="regional-harness-") as folder:
            try:
                transcript = self.lab.on_the_case(example.job, "harness.run.eager.transcribing:transcribe", folder)
                source = Cutter(replace(transcript, settings=_as_a_literal(settings)), self._fails, literal_of).cut()
            except UsageError:
                source = None
        if not source:
            self._smallest = before  # the later ones read files that are gone

    def _fails(self, source: str) -> bool:
        if time.monotonic() > self._deadline:
            return False
        job = replace(self.whole.job, source=source, path=None)
        example = self._example_of(job, self.lab.quickly)
        self._smallest = example or self._smallest
        return example is not None

    def _example_of(self, job: Job, lab: Lab) -> Example | None:
        wanted = replace(self.whole.finding, on_base=None)
        try:
            verdict = lab.examine(job)
            verdict.findings = [each for each in verdict.findings if _may_be_the_same(each, wanted)]
            name_known(verdict, job, lab, self.known, thorough=bool(wanted.known))
        except UsageError:
            return None
        same = (each for each in verdict.findings if symptom_of(each) == symptom_of(wanted))
        finding = next(
            (each for each in same if each.antidotes == wanted.antidotes and _may_be_the_same(each, wanted)), None
        )
        return Example(job, finding, verdict) if finding else None


def _may_be_the_same(first: Finding, second: Finding) -> bool:
    """A wrong number may move from a gradient to a value when the lines round it go."""
    is_alike = first.check == second.check or bool(first.value and second.value)
    return is_alike and (first.kind, first.depth, first.where) == (second.kind, second.depth, second.where)


def _as_a_literal(settings: Settings) -> str:
    keys = ("entry", "partitioner", "marking", "dynamic", "config", "kernels")
    changed = {key: getattr(settings, key) for key in keys if getattr(settings, key) != getattr(Settings(), key)}
    try:
        ast.literal_eval(repr(changed))
    except (ValueError, SyntaxError):
        raise UsageError("Its config holds more than literals.") from None
    return repr(changed) if changed else ""
