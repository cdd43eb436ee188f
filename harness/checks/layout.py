"""Outputs have eager's strides, wherever a stride means something."""

from collections.abc import Iterator

from harness.checks.compare import baselines
from harness.records import Finding
from harness.run.observe import Observation


def check(seen: Observation) -> Iterator[Finding]:
    for depth, before, result in baselines(seen):
        if depth == "trace" and seen.control_flow:
            continue  # the plain Python that stands for control flow promises no strides
        for name, strides in before.strides.items():
            same_shape = getattr(result.outputs.get(name), "shape", None) == before.outputs[name].shape
            if same_shape and result.strides[name] != strides:
                expected, got = (str(each.strides[name]).replace("-1", "any") for each in (before, result))
                message = f"{name.capitalize()} has other strides."
                yield Finding("layout", "strides", depth, message, expected, got, details={"name": name})
                break
