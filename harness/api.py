"""Checking a model or a case from Python."""

import atexit
import contextlib
import functools
import inspect
import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.antidotes import applied
from harness.core.errors import DeviceLost, UsageError, nearest
from harness.core.files import write_file
from harness.core.findings import Coverage, Finding, Verdict, death_as_a_finding
from harness.core.settings import Flags, Job, Settings, resolve
from harness.core.text import plural
from harness.program.model import Program
from harness.report import terminal
from harness.report.expectations import unmet
from harness.report.golden import assert_golden
from harness.report.printout import printout, summary
from harness.report.progress import Ticker
from harness.report.regions import RegionInfo, regions_of
from harness.run.heartbeat import listening
from harness.sandbox.sandbox import Limits, Sandbox
from harness.triage import known as known_findings
from harness.triage.judge import judge

_one_case_at_a_time = threading.Lock()  # in the shared sandbox


@dataclass(repr=False)
class Report:
    name: str
    verdict: Verdict
    source: str = field(default="")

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

    def raise_for_findings(self, allow_known: bool = True) -> "Report":
        __tracebackhide__ = True
        nothing_judged = not (self.ok or self.findings)
        if nothing_judged or any(not (finding.known and allow_known) for finding in self.findings):
            raise AssertionError(f"{self.source}\n{self}".lstrip())
        return self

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
    from harness.examine import examine_case
    from harness.run.compat.annotations import other_threads_run_users_code
    from harness.run.compat.dynamo import without_timing_guards
    from harness.run.given import case_of, undisturbed

    if not callable(fn):
        raise UsageError(f"check takes a function or an nn.Module, not {type(fn).__name__}.")
    name = _reference_to(compiler)
    written = {"dynamic": dynamic, "config": config or {}}
    flags = Flags(name, _reference_to(entry), partitioner, depth, device, marking)
    inputs = args, {**(kwargs or {}), **keyword_inputs}

    def examine(job: Job) -> Verdict:
        theirs = compiler if callable(compiler) and job.flags.compiler == name else None
        with applied(job.antidotes), without_timing_guards():
            case = case_of(fn, inputs, resolve(written, job.flags), theirs, entry if callable(entry) else None)
            return examine_case(replace(case, ways=job.ways))

    def judged() -> Verdict:
        return judge(Job("", flags), examine, known_findings.everything())

    with undisturbed(), listening(Ticker(_name_of(fn))):
        try:
            verdict = judged()
        except DeviceLost as lost:  # no control run can follow
            return Report(_name_of(fn), _verdict_on(lost, resolve(written, flags)))
        # Another thread that draws a random number meanwhile makes a difference that is not the compiler's.
        if verdict.findings and other_threads_run_users_code() and not (again := judged()).findings:
            rules = ", ".join(dict.fromkeys(each.check for each in verdict.findings))
            verdict = again
            verdict.notes.append(f"A first run broke the rule {rules} while other threads ran, and a second did not.")
    return Report(_name_of(fn), verdict)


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
    with _one_case_at_a_time:
        sandbox = shared_sandbox(device)
        with sandbox.telling(Ticker(name)):
            verdict = judge(job, sandbox.examine, known_findings.everything())
    return Report(name, verdict, job.source)


def antidote(*names: str) -> contextlib.AbstractContextManager[None]:
    """Cure these known findings for as long as the context lasts. Compile, and run the first backward, inside it."""
    import torch

    known = {each.name: each for each in known_findings.everything()}
    for name in names:
        if name not in known:
            raise UsageError(f"No known finding is named {name!r}.{nearest(name, known)}")
        if not known[name].antidote:
            raise UsageError(f"The known finding {name!r} has no antidote.")
        if not known[name].antidote_for(torch.__version__):
            shown = ", ".join(map(str, known[name].shown_on or known[name].versions))
            raise UsageError(f"The antidote for {name!r} was shown on torch {shown}, and this is {torch.__version__}.")
    return applied(known_findings.antidotes_of([known[name] for name in names], torch.__version__))


def shared_sandbox(device: str | None = None) -> Sandbox:
    """One for the whole process, with a fresh worker."""
    sandbox = _sandbox(device or "cpu", os.getcwd())
    sandbox.restart()
    return sandbox


@functools.cache
def _sandbox(device: str, folder: str) -> Sandbox:
    sandbox = Sandbox(Limits.for_one_case(), device)
    atexit.register(sandbox.close)
    return sandbox


def _reference_to(given: Callable[..., Any] | str | None) -> str | None:
    return f"{given.__module__}:{_name_of(given)}" if callable(given) else given


def _name_of(fn: Any) -> str:
    return fn.__qualname__ if inspect.isroutine(fn) else type(fn).__name__
