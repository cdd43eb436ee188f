"""Outputs have eager's strides, wherever a stride means something."""

from collections.abc import Iterator

from harness.checks.compare import baselines, note
from harness.records import Finding
from harness.run.observe import Observation


def check(seen: Observation) -> Iterator[Finding]:
    for depth, before, result in baselines(seen):
        for name, strides in before.strides.items():
            same_shape = getattr(result.outputs.get(name), "shape", None) == before.outputs[name].shape
            if same_shape and result.strides[name] != strides:
                if depth == "trace" and (seen.control_flow or _tracing_swaps_an_op(seen)):
                    note(seen, "layout: not applied to tracing, which uses other ops than eager here.")
                    break
                expected, got = (str(each.strides[name]).replace("-1", "any") for each in (before, result))
                message = f"{name.capitalize()} has other strides."
                yield Finding("layout", "strides", depth, message, expected, got, details={"name": name})
                break


def _tracing_swaps_an_op(seen: Observation) -> bool:
    """A composite op may take another path when it is traced, and promises no strides across paths."""
    if seen.watched_strides != seen.eager[0].strides:
        return True  # it took that path for the eager log too
    traced = {ran.key.name for ran in seen.runs["trace"].log.ops}
    return any(op.live and not op.backward and op.key.name not in traced for op in seen.eager_log.ops)
