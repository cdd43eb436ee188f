"""What runs in eager compiles and runs. Crashes and hangs are seen from outside, by the sandbox."""

from collections.abc import Iterator

from harness.records import Finding
from harness.run.observe import Failure, Observation


def check(seen: Observation) -> Iterator[Finding]:
    for depth, run in seen.runs.items():
        if run.failure and (run.failure.call == 0 or run.failure.compiling):
            yield raised("runs", run.failure, depth)


def raised(check: str, failure: Failure, depth: str) -> Finding:
    doing = "Compiling" if failure.compiling else "The program" if failure.call == 0 else "A later call"
    return Finding(
        check,
        "compiling raises" if failure.compiling else "raises",
        depth,
        f"{doing} raised in {failure.where}.",
        "no exception, as in eager",
        failure.error,
        details={"traceback": failure.traceback, "where": failure.where, "call": failure.call},
    )
