"""Comparing numbers at each depth: the oracle behind values, gradients, effects and repeat."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from harness.records import Finding
from harness.run.calls import Leaves, Result
from harness.run.observe import Observation
from harness.run.same import identical
from harness.run.shadow import SAMPLES, Bound, as_float64, distance
from harness.run.torch_api import inductor_config
from harness.settings import TRACER_ONLY


def baselines(seen: Observation, call: int = 0) -> Iterator[tuple[str, Result, Result]]:
    """Each depth's result beside that of the run without its addition, so that a fault is reported once."""
    before = seen.eager[call]
    for depth, run in seen.runs.items():
        if call >= len(run.results):
            return
        yield depth, before, run.results[call]
        before = run.results[call]


def draws_differ(seen: Observation) -> bool:
    """Whether a region draws with Inductor's own generator, which is documented to differ from eager's."""
    if seen.settings.config.get("torch._inductor.config.fallback_random") or inductor_config.fallback_random:
        return False
    for op in seen.runs["partition"].log.ops:
        if op.random and op.region is not None and "attention" not in op.key.name:
            configs = seen.graphs[op.graph].regions[op.region].configs
            if configs.get("fallback_random") != "True":
                note(seen, "Inductor's numbers: not compared, because a region draws random numbers. Set the "
                     "config torch._inductor.config.fallback_random to compare them.")  # fmt: skip
                return True
    return False


def note(seen: Observation, text: str) -> None:
    if text not in seen.notes:
        seen.notes.append(text)


def compare(seen: Observation, check: str, part: Callable[[Result], Leaves], call: int = 0) -> Iterator[Finding]:
    """At most one finding for each depth, about the first of `part`'s values that is wrong there."""
    wrong: set[str] = set()
    for depth, before, result in baselines(seen, call):
        if depth == "inductor" and draws_differ(seen):
            return
        expected, got = part(before), part(result)
        if list(expected) != list(got):
            message = "The results have another structure."
            yield Finding(check, "structure", depth, message, ", ".join(expected), ", ".join(got))
            return
        findings = []
        for name in expected:
            if name in wrong or identical(expected[name], got[name]):
                continue
            if depth == "trace" and _explained_by_tracing(seen, name, expected[name], got[name]):
                continue
            bound = None if depth == "partition" else seen.bounds[call]
            finding = difference(name, expected[name], got[name], bound)
            if finding and bound and bound.diverged and "index" in finding.details:
                note(seen, f"{check}: not applied at depth {depth}, because rounding decides a shape or a branch.")
            elif finding:
                wrong.add(name)
                finding.check, finding.depth = check, depth
                finding.details.update(call=call, **_place(result, name))
                findings.append(finding)
        yield from findings[:1]


def _place(result: Result, name: str) -> dict[str, Any]:
    """Where a repro file, which has lists and no names, finds this value."""
    parts = {"outputs": result.outputs, "gradients": result.gradients, "afterwards": result.written}
    part = next(part for part, values in parts.items() if name in values)
    leaves = [each for each, value in parts[part].items() if not isinstance(value, str) or each == name]
    return {"part": part, "position": leaves.index(name)}


def _explained_by_tracing(seen: Observation, name: str, expected: Any, got: Any) -> bool:
    if not name.startswith("gradient"):
        return False
    if (seen.settings.depth, seen.settings.entry) == (TRACER_ONLY, "make_fx"):
        return True  # this control run has no backward
    # The plain Python that stands for control flow gives None where torch's ops give zeros.
    return bool(seen.control_flow) and expected is None and got is not None and not got.any()


def difference(name: str, expected: Any, got: Any, bound: Bound | None) -> Finding | None:
    """Bit for bit without a bound, and within it otherwise."""

    def found(kind: str, message: str, wanted: str, actual: str, **details: Any) -> Finding:
        return Finding("", kind, "", f"{name[0].upper()}{name[1:]} {message}.", wanted, actual, details=details)

    if _form(expected) != _form(got):
        kind = "none" if expected is None or got is None else "form"
        finding = found(kind, "has another type or shape", _form(expected), _form(got), name=name)
        if expected is None and isinstance(got, torch.Tensor) and not got.any():
            finding.traits.append("zeros for none")
        return finding
    if not isinstance(expected, torch.Tensor | float):
        return found("number", "differs", repr(expected), repr(got), name=name)
    actual = as_float64(got)
    if bound is None or bound.eager.get(name) is None:
        exact, allowed = as_float64(expected), torch.zeros_like(actual)
        outside = distance(actual, exact) > 0
    else:
        if _within_rounding(bound.eager[name], got):
            return None
        for samples in SAMPLES:
            exact, allowed = bound.allowed(name, samples)
            if exact.shape != actual.shape:
                return None  # the run without a pass has another shape, and is reported for it
            outside = distance(actual, exact) > allowed
            if not outside.any():
                return None
    errors = torch.where(outside, distance(actual, exact), -1.0)
    worst = tuple(int(each) for each in torch.unravel_index(errors.argmax(), errors.shape))
    return found(
        "number" if errors[worst].isfinite() else "not finite",
        f"differs in {int(outside.sum())} of {outside.numel()} elements, most at {list(worst)}",
        f"{float(exact[worst])!r}" + (f" ± {float(allowed[worst]):.2g}" if bound else ", bit for bit"),
        repr(float(actual[worst])),
        name=name,
        index=worst,
        allowed=float(allowed[worst]),
    )


def _within_rounding(eager: Any, got: Any) -> bool:
    """A cheap first test that spares most results the float64 runs."""
    if not isinstance(got, torch.Tensor) or not got.is_floating_point() or _form(eager) != _form(got):
        return False
    return torch.allclose(got, eager, rtol=2 * torch.finfo(got.dtype).eps, atol=0, equal_nan=True)


def _form(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"{value.dtype} {list(value.shape)} on {value.device}"
    return "None" if value is None else value if isinstance(value, str) else type(value).__name__


def one_of_each(findings: list[Finding]) -> list[Finding]:
    """The first of each sort: one cause usually touches many ops."""
    firsts: dict[tuple[str, ...], Finding] = {}
    for each in findings:
        firsts.setdefault((each.kind, *each.traits), each)
    return list(firsts.values())
