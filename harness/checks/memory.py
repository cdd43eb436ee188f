"""A region keeps nothing alive after the call, and peak live bytes stay near those of the run with no pass."""

from collections.abc import Iterator

from harness.records import Finding
from harness.run.observe import Observation

# A region holds its inputs until it returns and delivers its outputs at once, so some growth is its nature.
FACTOR = 3
SLACK_BYTES = 64 * 1024


def check(seen: Observation) -> Iterator[Finding]:
    plain = seen.runs["trace"]
    for depth, run in seen.runs.items():
        if run.retained_bytes > plain.retained_bytes:
            expected, got = f"{plain.retained_bytes} bytes, as with no pass", f"{run.retained_bytes} bytes"
            yield Finding("memory", "retained", depth, "Tensors stay alive after the call.", expected, got)
            break
    partition = seen.runs.get("partition")
    limit = FACTOR * plain.log.peak_bytes + SLACK_BYTES
    if partition and not partition.failure and partition.log.peak_bytes > limit:
        yield Finding(
            "memory",
            "peak",
            "partition",
            f"Peak live bytes are over {FACTOR} times those of the run with no pass.",
            f"at most {limit} bytes ({plain.log.peak_bytes} with no pass)",
            f"{partition.log.peak_bytes} bytes",
            details={"limit": limit},
        )
