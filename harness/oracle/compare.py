"""Comparing results at each depth: the oracle behind values, gradients, effects and repeat."""

import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch

from harness.core.findings import Finding, Skipped, WrongValue
from harness.core.names import Depth
from harness.core.recipe import Probe
from harness.core.traits import Trait
from harness.oracle.bound import SLACK, Bound
from harness.oracle.numbers import Difference, difference
from harness.repro.probes import assert_same, assert_same_afterwards, assert_same_structure
from harness.run.calls import Leaves, Result
from harness.run.compat.configs import inductor_config
from harness.run.observation import EagerCall, Observation
from harness.run.same import identical

DRAWS_DIFFER = Skipped(
    "Inductor's numbers",
    "not compared, because a region draws random numbers. "
    "Set the config torch._inductor.config.fallback_random to compare them.",
)
_bounds: weakref.WeakKeyDictionary[EagerCall, Bound] = weakref.WeakKeyDictionary()


def kinds_about(subject: str) -> dict[str, str]:
    """Those that `compare` gives."""
    return {
        "number": f"Silently wrong {subject}",
        "not finite": f"NaN or infinity differs from eager in {subject}",
        "form": f"Wrong dtype or shape in {subject}",
        "none": f"None and a tensor are mixed up in {subject}",
        "structure": f"The structure of {subject} differs from eager",
    }


def bound_of(call: EagerCall) -> Bound:
    if call not in _bounds:
        _bounds[call] = Bound(call.rerun, call.result.values())
    return _bounds[call]


def baselines(observed: Observation, call: int = 0) -> Iterator[tuple[Depth, Result, Result]]:
    """Each depth's result beside that of the run without its addition, so that a fault is reported once."""
    before = observed.eager[call].result
    for depth, run in observed.runs.items():
        if call >= len(run.results):
            return
        yield depth, before, run.results[call]
        before = run.results[call]


def draws_differ(observed: Observation) -> bool:
    """Whether a region draws with Inductor's own generator, which is documented to differ from eager's."""
    if observed.settings.config.get("torch._inductor.config.fallback_random") or inductor_config.fallback_random:
        return False
    for op in observed.runs[Depth.PARTITION].log.ops:
        if op.random and op.region is not None and "attention" not in op.key.name:
            configs = observed.graphs[op.graph].regions[op.region].configs
            if configs.get("fallback_random") != "True":
                return True
    return False


def compare(
    observed: Observation, check: str, part: Callable[[Result], Leaves], call: int = 0
) -> Iterator[Finding | Skipped]:
    """At most one finding for each depth, about the first of `part`'s values that is wrong there."""
    wrong: set[str] = set()
    for depth, before, result in baselines(observed, call):
        if depth == Depth.INDUCTOR and draws_differ(observed):
            yield DRAWS_DIFFER
            return
        expected, got = part(before), part(result)
        if list(expected) != list(got):
            message, probe = "The results have another structure.", Probe.of(assert_same_structure, calls=call + 1)
            yield Finding(check, "structure", depth, message, ", ".join(expected), ", ".join(got), probe=probe)
            return
        bound = None if depth == Depth.PARTITION else bound_of(observed.eager[call])
        findings = []
        for name in expected:
            if name in wrong or identical(expected[name], got[name]):
                continue
            if depth == Depth.TRACE and _explained_by_tracing(observed, name, expected[name], got[name]):
                continue
            found = difference(name, expected[name], got[name], bound)
            if found and bound and bound.diverged and found.index is not None:
                yield Skipped(check, f"not applied at depth {depth}, because rounding decides a shape or a branch.")
            elif found:
                wrong.add(name)
                findings.append(_finding(check, depth, call, name, found, result))
        yield from findings[:1]


def _finding(check: str, depth: Depth, call: int, name: str, found: Difference, result: Result) -> Finding:
    message = f"{name[0].upper()}{name[1:]} {found.problem}."
    finding = Finding(check, found.kind, depth, message, found.expected, found.got)
    finding.value = WrongValue(name, call, found.index, found.allowed)
    finding.probe = _probe(finding.value, result)
    got = result.values()[name]
    if found.expected == "None" and isinstance(got, torch.Tensor) and not got.any():
        finding.traits.append(Trait.ZEROS_FOR_NONE)
    return finding


def _probe(value: WrongValue, result: Result) -> Probe | None:
    """A repro has lists and no names, so it finds the value by its position."""
    options: dict[str, Any] = {"calls": value.call + 1} if value.call else {}
    if value.allowed and value.index is not None:
        # A repro compares with eager, whose own error is at most this part of what is allowed.
        options["atol"] = float(f"{value.allowed * (1 + 1 / SLACK):.3g}")
        got = result.values()[value.name]
        options["element"] = list(value.index[: got.dim()]) if isinstance(got, torch.Tensor) else []
    if value.name in result.gradients:
        return Probe.of(assert_same, part="gradients", position=list(result.gradients).index(value.name), **options)
    if value.name in result.outputs:
        names = [name for name, each in result.outputs.items() if not isinstance(each, str)]
        if value.name not in names:
            return Probe.of(assert_same_structure, calls=value.call + 1)
        return Probe.of(assert_same, backward=False, part="outputs", position=names.index(value.name), **options)
    name = value.name.removesuffix(" afterwards").removesuffix(" as stored")
    if name not in result.reachable:
        return None
    return Probe.of(assert_same_afterwards, position=result.reachable.index(name), **options)


def _explained_by_tracing(observed: Observation, name: str, expected: Any, got: Any) -> bool:
    if not name.startswith("gradient"):
        return False
    if observed.settings.depth == Depth.TRACER and observed.entry.whole_step:
        return True  # this control run has no backward
    # The plain Python that stands for control flow gives None where torch's ops give zeros.
    return bool(observed.control_flow) and expected is None and got is not None and not got.any()


def one_of_each(findings: list[Finding]) -> list[Finding]:
    """The first of each sort: one cause usually touches many ops."""
    firsts: dict[tuple[str, ...], Finding] = {}
    for each in findings:
        firsts.setdefault((each.kind, *each.traits), each)
    return list(firsts.values())
