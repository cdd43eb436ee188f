"""An exception as a finding."""

import textwrap

from harness.core.findings import Finding
from harness.core.names import Depth
from harness.core.recipe import Probe
from harness.repro.probes import assert_runs
from harness.run.observation import Failure


def finding_for(check: str, failure: Failure, depth: Depth) -> Finding:
    raised = failure.raised
    if failure.compiling:
        kind, subject = "compiling raises", "Compiling"
    else:
        kind, subject = "raises", "A later call" if raised.call else "The program"
    return Finding(
        check,
        kind,
        depth,
        f"{subject} raised in {raised.where}.",
        "no exception, as in eager",
        failure.error,
        title=f"{subject} raises {textwrap.shorten(failure.error, 90, placeholder=' ...')}",
        raised=raised,
        probe=Probe.of(assert_runs, calls=raised.call + 1) if raised.call else Probe.of(assert_runs),
    )
