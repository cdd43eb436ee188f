"""Comparing results at each depth: the oracle behind values, gradients, effects and repeat."""

import itertools
from collections.abc import Callable, Collection, Iterator
from typing import Any

import torch

from harness.core.findings import Finding, Judged, Skipped, WrongValue
from harness.core.names import Depth, Manner
from harness.core.recipe import Probe, reference_to
from harness.core.traits import Trait
from harness.oracle import shaken
from harness.oracle.bound import SLACK, Bound, as_float64, distance
from harness.oracle.draws import depending_on_draws
from harness.oracle.first_wrong import traits_of_first_not_finite
from harness.oracle.numbers import Difference, anything_would_pass, difference
from harness.oracle.zeros import other_sign_of_zero, with_defined_signs
from harness.repro.probes import assert_close, assert_same, assert_same_afterwards, assert_same_structure, bias_of
from harness.run.calls import Leaves, Result
from harness.run.observation import Observation
from harness.run.same import identical

_DRAWN = Skipped(
    "Inductor's numbers",
    "not compared where they depend on a region's random numbers, but tested by their properties. "
    "Set the config torch._inductor.config.fallback_random to compare them.",
)


def kinds_about(subject: str) -> dict[str, str]:
    """Those that `compare` gives."""
    return {
        "number": f"Silently wrong {subject}",
        "not finite": f"NaN or infinity differs from eager in {subject}",
        "form": f"Wrong dtype or shape in {subject}",
        "none": f"None and a tensor are mixed up in {subject}",
        "bias": f"A small bias in every element of {subject}",
        "sign of zero": f"The sign of zero differs from eager in {subject}",
        "structure": f"The structure of {subject} differs from eager",
    }


class _Yardstick:
    """How far one call's results may lie from eager's. For a large case the cheaper test comes first."""

    def __init__(self, observed: Observation, call: int) -> None:
        eager = observed.eager[call]
        values = eager.result.values()
        self._whole = self._for_the_rest = Bound(eager.rerun, values)
        self._settled: list[tuple[str, Any]] = []
        if observed.is_large:
            results = [run.results[call] for run in observed.runs.values() if call < len(run.results)]
            distinct = {id(got): (name, got) for each in results for name, got in each.values().items()}
            differing = [
                (name, got) for name, got in distinct.values() if name in values and not identical(values[name], got)
            ]
            done = shaken.settled(eager.rerun, values, differing, observed.eager[0].memo.setdefault("shares", {}))
            self._settled = list(itertools.compress(differing, done))
            rest = {name: values[name] for (name, _), is_done in zip(differing, done) if not is_done}
            self._for_the_rest = Bound(eager.rerun, rest)

    def settles(self, name: str, got: Any) -> bool:
        return any(name == each and got is value for each, value in self._settled)

    def bound_for(self, name: str) -> Bound:
        return self._for_the_rest if name in self._for_the_rest.eager else self._whole


def _yardstick_of(observed: Observation, call: int) -> _Yardstick:
    memo = observed.eager[call].memo
    if "yardstick" not in memo:
        memo["yardstick"] = _Yardstick(observed, call)
    return memo["yardstick"]


def baselines(observed: Observation, call: int = 0) -> Iterator[tuple[Depth, Result, Result]]:
    """Each depth's result beside that of the run without its addition, so that a fault is reported once."""
    before = observed.eager[call].result
    for depth, run in observed.runs.items():
        if call >= len(run.results):
            return
        yield depth, before, run.results[call]
        before = run.results[call]


def compare(
    observed: Observation, check: str, part: Callable[[Result], Leaves], call: int = 0, counted: Collection[str] = ()
) -> Iterator[Finding | Skipped | Judged]:
    """At most one finding for each depth, about the first of `part`'s values that is wrong there.

    Of the `counted` names, those are judged that are found wrong, or are compared at every depth that was asked for.
    """
    wrong: set[str] = set()
    excused: set[str] = set()
    deepest = None
    for depth, before, result in baselines(observed, call):
        expected, got = part(before), part(result)
        if list(expected) != list(got):
            message, probe = "The results have another structure.", Probe.of(assert_same_structure, calls=call + 1)
            yield Finding(check, "structure", depth, message, ", ".join(expected), ", ".join(got), probe=probe)
            wrong.update(expected)
            break
        if depth == Depth.INDUCTOR and (drawn := depending_on_draws(observed, call) & expected.keys()):
            excused |= drawn
            yield _DRAWN
        findings = []
        for name in expected:
            if name not in wrong and name not in excused:
                outcome = _compare_one(observed, check, depth, call, name, expected[name], result)
                if isinstance(outcome, Finding):
                    wrong.add(name)
                    findings.append(outcome)
                elif outcome:
                    excused.add(name)
                    yield outcome
        yield from findings[:1]
        deepest = depth
    if counted:
        complete = deepest is not None and deepest >= observed.settings.depth and bool(observed.graphs)
        judged = [name for name in counted if name in wrong or (complete and name not in excused)]
        yield Judged("gradients" if check == "gradients" else "values", len(judged), len(counted))
        if not complete and len(judged) < len(counted):
            reason = "a run did not get to its end" if observed.graphs else "no graph was traced"
            yield Skipped(check, f"not applied at depth {observed.settings.depth}, because {reason}.")


def _compare_one(
    observed: Observation, check: str, depth: Depth, call: int, name: str, expected: Any, result: Result
) -> Finding | Skipped | None:
    got = result.value(name)
    bit_for_bit = depth == Depth.PARTITION and observed.exact and observed.repeats_exactly
    found = not_judged = None
    if not identical(expected, got):
        if _is_from_one_output(observed, call, name) and _is_nothing(expected) and _is_nothing(got):
            return None  # a compiled backward is given zeros for the outputs that eager's would not visit
        if not bit_for_bit and _is_spoilt_by_unused_outputs(observed, call, name):
            return Skipped(check, "not applied to a backward from one output, where the others' zeros meet infinity.")
        if depth == Depth.TRACE and _explained_by_tracing(observed, name, expected, got):
            return None
        if bit_for_bit:
            found = difference(name, expected, got, None)
        elif not (yardstick := _yardstick_of(observed, call)).settles(name, got):
            bound = yardstick.bound_for(name)
            found = difference(name, expected, got, bound)
            if found and bound.diverged and found.index is not None:
                return Skipped(check, f"not applied at depth {depth}, because rounding decides a shape or a branch.")
            if not found and anything_would_pass(name, got, bound):
                not_judged = Skipped(check, f"not applied to {name}, because rounding decides whether it is finite.")
    if not found and (zero := other_sign_of_zero(expected, got)):
        defined = bit_for_bit or (call == 0 and name in with_defined_signs(observed.logged[0]))
        found = zero if defined else None
    if not found:
        return not_judged
    finding = _finding(check, depth, call, name, found, result, observed.eager[call].result)
    if (found.kind, depth, call) == ("not finite", Depth.TRACE, 0):
        finding.traits += traits_of_first_not_finite(observed.logged[0], got)
    return finding


def _is_from_one_output(observed: Observation, call: int, name: str) -> bool:
    return observed.eager[call].trial.manner == Manner.ONE_OUTPUT and name.startswith("gradient")


def _is_nothing(gradient: torch.Tensor | None) -> bool:
    return gradient is None or not gradient.any()


def _is_spoilt_by_unused_outputs(observed: Observation, call: int, name: str) -> bool:
    """A compiled backward is one graph, and is given zeros for the outputs that eager's would not visit."""
    if not _is_from_one_output(observed, call, name):
        return False
    traced = observed.traced.results[call].gradients.get(name)
    return traced is not None and not traced.to_dense().isfinite().all()


def _finding(
    check: str, depth: Depth, call: int, name: str, found: Difference, result: Result, eager: Result
) -> Finding:
    message = f"{name[0].upper()}{name[1:]} {found.problem}."
    finding = Finding(check, found.kind, depth, message, found.expected, found.got)
    finding.value = WrongValue(name, call, found.index, found.allowed)
    finding.probe = _probe(finding.value, found, result, eager)
    if finding.probe and found.close:
        finding.probe.instead[reference_to(assert_close)] = reference_to(found.close)
    got = result.value(name)
    if found.expected == "None" and isinstance(got, torch.Tensor) and not as_float64(got).nan_to_num(0).any():
        finding.traits.append(Trait.ZEROS_FOR_NONE)  # or the NaN that zeros make of an infinity
    return finding


def _tolerance(found: Difference, got: torch.Tensor, eager: torch.Tensor) -> float:
    """A repro compares with eager, whose own error is at most a part of what is allowed. But it must still fail."""
    gap = abs(bias_of(got, eager)) if found.kind == "bias" else float(distance(got, eager)[found.index])
    return float(f"{min(found.allowed * (1 + 1 / SLACK), 0.9 * gap):.3g}")


def _probe(value: WrongValue, found: Difference, result: Result, eager: Result) -> Probe | None:
    """A repro has lists and no names, so it finds the value by its position."""
    options: dict[str, Any] = {"calls": value.call + 1} if value.call else {}
    if value.allowed and value.index is not None:
        got = result.value(value.name)
        options["atol"] = _tolerance(found, as_float64(got), as_float64(eager.value(value.name)))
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
    return bool(observed.control_flow) and expected is None and _is_nothing(got)


def one_of_each(findings: list[Finding]) -> list[Finding]:
    """The first of each sort: one cause usually touches many ops."""
    firsts: dict[tuple[str, ...], Finding] = {}
    for each in findings:
        firsts.setdefault((each.kind, *each.traits), each)
    return list(firsts.values())
