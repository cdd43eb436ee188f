"""A lab for a user's own objects, which cannot be sent to a worker."""

import contextlib
import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from harness.core.findings import Verdict
from harness.core.names import Depth
from harness.core.settings import Flags, Job, resolve
from harness.examine import examine_case
from harness.known.applying import applied
from harness.run.case import Case, Inputs, loaded
from harness.run.compat.dynamo import without_timing_guards
from harness.run.compiled.kernels import building_quickly
from harness.run.given import case_of
from harness.sandbox.sandbox import Sandbox
from harness.triage.lab import Lab, prober_for


def lab_for(
    fn: Any,
    inputs: Inputs,
    written: dict[str, Any],
    flags: Flags,
    compiler: Any,
    entry: Any,
    sandbox_for_probes: Callable[[], Sandbox],
) -> Lab:
    """A job with no source stands for `fn` on those inputs."""

    @contextlib.contextmanager
    def case_for(job: Job) -> Iterator[Case]:
        theirs = compiler if callable(compiler) and job.flags.compiler == flags.compiler else None
        tracer = entry if callable(entry) else None
        with applied(job.antidotes), without_timing_guards():
            if job.source:
                with loaded(job, theirs, tracer) as case:
                    yield case
            else:
                case = case_of(fn, inputs, resolve(written, job.flags), theirs, tracer)
                yield replace(case, ways=job.ways, unmarked=frozenset(job.unmarked))

    def examine(job: Job) -> Verdict:
        with case_for(job) as case:
            return examine_case(case)

    def examine_quickly(job: Job) -> Verdict:
        with building_quickly() if job.flags.depth == Depth.INDUCTOR else contextlib.nullcontext():
            return examine(job)

    def on_the_case(job: Job, task: str, *arguments: Any) -> Any:
        with case_for(job) as case:
            return pkgutil.resolve_name(task)(case, *arguments)

    def ask(task: str, *arguments: Any) -> Any:
        return next(pkgutil.resolve_name(task)(*arguments))

    return Lab(examine, examine_quickly, on_the_case, ask, prober_for(sandbox_for_probes, ask))
