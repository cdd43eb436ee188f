"""Where control runs are made, and what is known of the torch there."""

import bisect
import functools
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from harness.core.errors import UsageError
from harness.core.findings import Verdict
from harness.core.names import Depth
from harness.core.settings import Flags, Job
from harness.known.bug import Bug
from harness.known.bypassed import Fit
from harness.known.probing import Prober
from harness.sandbox.sandbox import Died, Limits, Sandbox
from harness.sandbox.worker import PLAIN_CASE

Examine = Callable[[Job], Verdict]
_FOR_A_HANG = 1.5  # seconds, of which tracing and Inductor get ten times


@dataclass(frozen=True)
class Lab:
    examine: Examine
    examine_quickly: Examine  # with quick builds of the kernels
    on_the_case: Callable[..., Any]  # takes a job and a function of its Case, as MODULE:NAME, and further arguments
    ask: Callable[..., Any]  # what a generator function, as MODULE:NAME, yields in the process that runs the cases
    prober: Prober
    _fits: dict[tuple[str, str | None], Fit] = field(default_factory=dict)

    @staticmethod
    def of(sandbox: Sandbox) -> "Lab":
        if sandbox not in _labs:
            weakly = weakref.proxy(sandbox)
            ask = functools.partial(_ask_the_worker, weakly)
            _labs[sandbox] = Lab(
                functools.partial(Sandbox.examine, weakly),
                functools.partial(Sandbox.examine_quickly, weakly),
                functools.partial(ask, "harness.sandbox.worker:on_the_case"),
                ask,
                prober_for(lambda: weakly, ask),
            )
        return _labs[sandbox]

    @property
    def quickly(self) -> "Lab":
        return replace(self, examine=self.examine_quickly)

    def fit_of(self, bug: Bug, flags: Flags) -> Fit:
        key = bug.antidote, flags.compiler
        if key not in self._fits:
            self._fits[key] = self.ask("harness.known.bypassed:fit_of", bug, flags.compiler)
        return self._fits[key]

    def usable(self, bugs: Iterable[Bug], flags: Flags) -> list[Bug]:
        """Those whose antidotes are not stale. One that is may go on without a word, and raise once it is called."""
        left = [each for each in bugs if each.antidote and not self.fit_of(each, flags).stale]
        while self._errors_under(left, flags):
            at = bisect.bisect(range(len(left)), False, key=lambda n: bool(self._errors_under(left[: n + 1], flags)))
            culprit = left[at].antidote
            self._fits[culprit, flags.compiler] = Fit(stale=self._errors_under(left[: at + 1], flags)[0])
            left = [each for each in left if each.antidote != culprit]
        return left

    def _errors_under(self, bugs: list[Bug], flags: Flags) -> list[str]:
        """Those of a plain case that has none without these antidotes."""
        depth = Depth.INDUCTOR if flags.depth in (None, Depth.INDUCTOR) else Depth.PARTITION
        job = Job(PLAIN_CASE, Flags(depth=depth), ways=(), antidotes=antidotes_of(bugs))
        try:
            errors = self.prober.outcome_of(job).errors if bugs else []
            return [] if errors and self.prober.outcome_of(replace(job, antidotes=())).errors else errors
        except UsageError:  # the first real case will say what this machine lacks
            return []


_labs: weakref.WeakKeyDictionary[Sandbox, Lab] = weakref.WeakKeyDictionary()


def antidotes_of(bugs: Iterable[Bug]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.antidote for each in bugs if each.antidote))


def _ask_the_worker(sandbox: Sandbox, task: str, *arguments: Any) -> Any:
    try:
        (answer,) = sandbox.run(task, *arguments)
    except Died as death:
        raise UsageError(f"The worker {death}.") from None
    if isinstance(answer, UsageError):
        raise answer
    return answer


def prober_for(sandbox: Callable[[], Sandbox], ask: Callable[..., Any]) -> Prober:
    """The sandbox is asked for only if an outcome is not on disk."""
    return Prober(functools.partial(_examine_afresh, sandbox), lambda: ask("harness.known.probing:key_of_torch"))


def _examine_afresh(which: Callable[[], Sandbox], job: Job, may_hang: bool) -> Verdict:
    sandbox = which()
    limits, usual = sandbox.limits, Limits.for_one_case()  # the user's would make a probe hang, or run out of memory
    sandbox.limits = replace(usual, seconds=_FOR_A_HANG) if may_hang else usual
    sandbox.restart()
    try:
        return sandbox.examine(job) if may_hang else sandbox.examine_quickly(job)
    finally:
        sandbox.limits = limits
        sandbox.restart()
