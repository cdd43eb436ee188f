"""Checking a model or a case from Python."""

import atexit
import contextlib
import functools
import inspect
import json
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.core.errors import DeviceLost, UsageError, nearest
from harness.core.files import write_file
from harness.core.findings import Coverage, Finding, Narrowing, Verdict, death_as_a_finding
from harness.core.output import OutFolder
from harness.core.settings import Flags, Job, Settings, resolve
from harness.core.text import plural
from harness.known import lists
from harness.known.applying import applied
from harness.known.bug import torchs_bugs
from harness.known.bypassed import fit_of
from harness.program.model import Program
from harness.report import terminal
from harness.report.expectations import unmet
from harness.report.golden import assert_golden
from harness.report.printout import printout, summary
from harness.report.progress import Ticker
from harness.report.regions import RegionInfo, regions_of
from harness.run.heartbeat import listening
from harness.sandbox.sandbox import Limits, Sandbox
from harness.triage.judge import judge
from harness.triage.lab import Lab
from harness.triage.narrowing import narrow

_one_case_at_a_time = threading.Lock()  # in the shared sandbox


@dataclass(frozen=True)
class Subject:
    """What it takes to run a report's case again."""

    job: Job
    known: lists.Known
    in_its_lab: Callable[[], contextlib.AbstractContextManager[Lab]]


@dataclass(repr=False)
class Report:
    name: str
    verdict: Verdict
    source: str = field(default="")
    is_generated: bool = False
    subject: Subject | None = field(default=None, compare=False)  # one with no finding need not keep a model alive

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "subject": None}

    @property
    def findings(self) -> list[Finding]:
        return self.verdict.findings

    @property
    def notes(self) -> list[str]:
        return self.verdict.notes

    @property
    def ok(self) -> bool:
        """Whether every rule holds. It does not if none of the values, or none of the gradients, could be judged."""
        return self.verdict.holds

    @property
    def coverage(self) -> Coverage:
        """For `marks`, `values` and `gradients`: how many were `judged`, of what `total`."""
        return self.verdict.coverage

    @property
    def summary(self) -> str:
        """The graphs on one line, such as `sin [mul add] sin || cos mul [mul mul] cos mul`."""
        return summary(self.verdict)

    @property
    def regions(self) -> list[RegionInfo]:
        return [region for graph in self.verdict.graphs for region in regions_of(graph)]

    @property
    def printout(self) -> str:
        """Each graph before and after the pass: a golden's text, and one for `expecttest.assert_expected_inline`."""
        return printout(self.verdict)

    def raise_for_findings(self, allow_known: bool | None = None) -> "Report":
        """By default a known finding passes, unless it is one of torch's that spoils this model's results."""
        __tracebackhide__ = True
        refused = [each for each in self.findings if not self._accepts(each, allow_known)]
        if refused or not (self.ok or self.findings):
            names = list(dict.fromkeys(each.known for each in refused if each.known and allow_known is None))
            advice = f"To accept that, add `allow = {json.dumps(names)}` to [tool.regional-harness] in pyproject.toml."
            raise AssertionError("\n".join(filter(None, [self.source, str(self), advice if names else ""])))
        return self

    def _accepts(self, finding: Finding, allow_known: bool | None) -> bool:
        if not finding.known or allow_known is not None:
            return bool(finding.known and allow_known)
        is_torchs, allowed = finding.advice is not None, self.subject.known.allowed if self.subject else ()
        return self.is_generated or finding.known in allowed or not (is_torchs and finding.spoils_results)

    def expect(
        self,
        *,
        forward: int | None = None,
        backward: int | None = None,
        step: int | None = None,
        compiled: str | list[str] = (),  # type: ignore[assignment]
        not_compiled: str | list[str] = (),  # type: ignore[assignment]
        fully_compiled: str | list[str] = (),  # type: ignore[assignment]
    ) -> "Report":
        """State region counts, and ops or modules of which some, none or all must be in a region. Raises if not.

        A name may be a pattern, as for `scope`. It must then hold for each module that matches.
        """
        __tracebackhide__ = True
        counts = {"forward": forward, "backward": backward, "step": step}
        problems = [
            f"expected {plural(count, f'{role} region')}, seen {self.verdict.count(role)}"
            for role, count in counts.items()
            if count is not None and count != self.verdict.count(role)
        ]
        wishes = {"compiled": compiled, "not_compiled": not_compiled, "fully_compiled": fully_compiled}
        for keyword, names in wishes.items():
            for name in [names] if isinstance(names, str) else names:
                problems += unmet(self.verdict, keyword, name)
        if problems:
            raise AssertionError("\n".join([*problems, str(self)]))
        return self

    def assert_golden(self, path: str | Path) -> "Report":
        """Compare the graphs with a file, which EXPECTTEST_ACCEPT=1 writes."""
        __tracebackhide__ = True
        assert_golden(self.verdict, Path(path))
        return self

    def save(self, folder: str | Path) -> Path:
        """What `check --out` writes: a small repro for each finding, and the page, whose path it returns."""
        from harness.report.page import check_page
        from harness.triage.writing import write_repros

        out = OutFolder(Path(folder))
        if self.findings:
            subject = self._subject()
            with subject.in_its_lab() as lab:
                prefix = f"{Path(subject.job.path).stem if subject.job.path else self.name} 1"
                write_repros(out, prefix, self.findings, self.verdict, subject.job, lab, subject.known)
        return out.write("report.html", check_page([(self.name, self.source, self.verdict)]))

    def narrow(self) -> Narrowing:
        """The fewest modules or lines to leave unmarked so that the case holds."""
        if not self.findings:
            return Narrowing(holds=self.ok)
        with self._subject().in_its_lab() as lab:
            self.verdict.narrowing = narrow(self.verdict, self._subject().job, lab)
        return self.verdict.narrowing

    def _subject(self) -> Subject:
        if not self.subject:
            raise UsageError("This report cannot run its case again. Check the case anew.")
        return self.subject

    def save_html(self, path: str | Path) -> None:
        from harness.report.page import check_page

        write_file(Path(path), check_page([(self.name, self.source, self.verdict)]))

    def _repr_html_(self) -> str:
        from harness.report.page import check_page

        return check_page([(self.name, self.source, self.verdict)], fragment=True)

    def __repr__(self) -> str:
        return terminal.verdict_text(self.name, self.verdict, explain=True)


def check(
    fn: Callable[..., Any],
    /,
    *args: Any,
    kwargs: Mapping[str, Any] | None = None,
    compiler: Callable[..., Any] | str | None = None,
    entry: Callable[..., Any] | str | None = None,
    partitioner: str | None = None,
    depth: str | None = None,
    device: str | None = None,
    marking: str | None = None,
    dynamic: bool = False,
    config: Mapping[str, Any] | None = None,
    **keyword_inputs: Any,
) -> Report:
    """Apply every rule to `fn(*args, **keyword_inputs)`, in this process.

    Inputs whose names clash with the options go in `kwargs`. All that `fn` can reach, the random state and
    torch's settings are left as they were. Dynamo's cache is reset.
    """
    import harness.run.compat  # noqa: F401  # refuses a torch that is too old, before anything trips over it
    from harness.in_process import lab_for
    from harness.run.compat.annotations import other_threads_run_users_code
    from harness.run.given import undisturbed

    if not callable(fn):
        raise UsageError(f"check takes a function or an nn.Module, not {type(fn).__name__}.")
    name, written = _name_of(fn), {"dynamic": dynamic, "config": config or {}}
    job = Job("", Flags(_reference_to(compiler), _reference_to(entry), partitioner, depth, device, marking))
    inputs, known = (args, {**(kwargs or {}), **keyword_inputs}), lists.everything()

    @contextlib.contextmanager
    def in_its_lab() -> Iterator[Lab]:
        with undisturbed(), listening(Ticker(name)):
            yield lab_for(fn, inputs, written, job.flags, compiler, entry, _sandbox_for_probes)

    with in_its_lab() as lab:
        try:
            verdict = judge(job, lab, known)
        except DeviceLost as lost:  # no control run can follow
            return Report(name, _verdict_on(lost, resolve(written, job.flags)))
        # Another thread that draws a random number meanwhile makes a difference that is not the compiler's.
        if verdict.findings and other_threads_run_users_code() and not (again := judge(job, lab, known)).findings:
            rules = ", ".join(dict.fromkeys(each.check for each in verdict.findings))
            verdict = again
            verdict.notes.append(f"A first run broke the rule {rules} while other threads ran, and a second did not.")
    return Report(name, verdict, subject=Subject(job, known, in_its_lab) if verdict.findings else None)


def _verdict_on(lost: DeviceLost, settings: Settings) -> Verdict:
    import torch

    finding = death_as_a_finding("crash", str(lost), "the check", settings.depth)
    return Verdict(settings, str(torch.__version__), [finding])


def check_case(
    case: str | Path | Program,
    *,
    compiler: str | None = None,
    entry: str | None = None,
    partitioner: str | None = None,
    depth: str | None = None,
    device: str | None = None,
    marking: str | None = None,
    ranks: int | str | None = None,
    kernels: str | None = None,
) -> Report:
    """Apply every rule to a case file or a generated program, in a worker process that may crash or hang."""
    if not (compiler is None or isinstance(compiler, str)):
        raise UsageError("A case runs in another process, so name its pass as 'MODULE:NAME'.")
    flags = Flags(compiler, entry, partitioner, depth, device, marking, None if ranks is None else str(ranks), kernels)
    job = Job(case.source, flags) if isinstance(case, Program) else Job.from_file(case, flags)
    name = "program" if isinstance(case, Program) else str(case)
    known = lists.everything()
    subject = Subject(job, known, functools.partial(_in_the_shared_sandbox, device, name))
    with subject.in_its_lab() as lab:
        return Report(name, judge(job, lab, known), job.source, isinstance(case, Program), subject)


@contextlib.contextmanager
def _in_the_shared_sandbox(device: str | None, name: str) -> Iterator[Lab]:
    with _one_case_at_a_time, (sandbox := shared_sandbox(device)).telling(Ticker(name)):
        yield Lab.of(sandbox)


def antidote(*names: str) -> contextlib.AbstractContextManager[None]:
    """Cure these known findings for as long as the context lasts. Compile, and run the first backward, inside it."""
    import torch

    version, own = str(torch.__version__), {each.name: each for each in lists.everything().own}
    known: dict[str, Any] = {**own, **torchs_bugs()}
    for name in names:
        if name not in known:
            raise UsageError(f"No known finding is named {name!r}.{nearest(name, known)}")
        if not known[name].antidote:
            raise UsageError(f"The known finding {name!r} has no antidote.")
        if name not in torchs_bugs():
            if not own[name].antidote_for(version):
                shown = ", ".join(map(str, own[name].shown_on or own[name].versions))
                raise UsageError(f"The antidote for {name!r} was shown on torch {shown}, and this is {version}.")
        elif stale := next(fit_of(torchs_bugs()[name], None)).stale:
            raise UsageError(f"The antidote for {name!r} is stale on torch {version} ({stale}).")
    return applied(list(dict.fromkeys(known[name].antidote for name in names)))


def shared_sandbox(device: str | None = None) -> Sandbox:
    """One for the whole process, with a fresh worker."""
    sandbox = _sandbox(device or "cpu", os.getcwd())
    sandbox.restart()
    return sandbox


def _sandbox_for_probes() -> Sandbox:
    """Not the shared one, which another thread may be using."""
    return _sandbox("cpu", os.getcwd(), purpose="probes")


@functools.cache
def _sandbox(device: str, folder: str, purpose: str = "cases") -> Sandbox:
    sandbox = Sandbox(Limits.for_one_case(), device)
    atexit.register(sandbox.close)
    return sandbox


def _reference_to(given: Callable[..., Any] | str | None) -> str | None:
    return f"{given.__module__}:{_name_of(given)}" if callable(given) else given


def _name_of(fn: Any) -> str:
    return fn.__qualname__ if inspect.isroutine(fn) else type(fn).__name__
