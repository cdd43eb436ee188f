"""Comparing results at each depth: the oracle behind values, gradients, effects and repeat."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any

import torch

from harness.core.findings import Finding, Judged, Skipped, WrongValue
from harness.core.names import Depth, Manner
from harness.core.recipe import Probe, reference_to
from harness.core.text import plural
from harness.core.traits import Trait
from harness.oracle import shaken
from harness.oracle.bound import SLACK, Bound, as_float64, distance
from harness.oracle.draws import depending_on_draws, draws_are_known
from harness.oracle.first_wrong import traits_of_first_not_finite
from harness.oracle.numbers import Difference, count_of, difference, unjudged_elements
from harness.oracle.origins import origins_of
from harness.oracle.zeros import other_sign_of_zero
from harness.repro.probes import assert_close, assert_same, assert_same_afterwards, assert_same_structure, bias_of
from harness.run.calls import Leaves, Result
from harness.run.observation import EagerCall, Observation
from harness.run.same import identical

_DRAWN = Skipped(
    "Inductor's numbers",
    "not compared where they depend on a draw that a region cannot hand out, but tested by their properties. "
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
    """How far one call's results may lie from the reference's. For a large case the cheaper test comes first."""

    def __init__(self, observed: Observation, call: int, reference: EagerCall) -> None:
        values = reference.result.values()
        self._whole = self._for_the_rest = Bound(reference.rerun, values)
        self.cleared: dict[int, int] = {}
        if observed.is_large:
            depths = [depth for depth, run in observed.runs.items() if call < len(run.results)]
            own = [depth for depth in depths if _reference_for(observed, depth, call) is reference]
            results = [observed.runs[depth].results[call] for depth in own]
            distinct = {id(got): (name, got) for each in results for name, got in each.values().items()}
            differing = [
                (name, got) for name, got in distinct.values() if name in values and not identical(values[name], got)
            ]
            self.cleared = shaken.cleared(reference.rerun, values, differing)
            rest = {name: values[name] for name, got in differing if id(got) not in self.cleared}
            self._for_the_rest = Bound(reference.rerun, rest)

    def bound_for(self, name: str) -> Bound:
        return self._for_the_rest if name in self._for_the_rest.eager else self._whole


def _yardstick_of(observed: Observation, depth: Depth, call: int) -> _Yardstick:
    reference = _reference_for(observed, depth, call)
    if "yardstick" not in reference.memo:
        reference.memo["yardstick"] = _Yardstick(observed, call, reference)
    return reference.memo["yardstick"]


def _reference_for(observed: Observation, depth: Depth, call: int) -> EagerCall:
    """Eager, unless Inductor's code drew numbers of its own. The graphs then run uncompiled on those."""
    if depth == Depth.INDUCTOR and draws_are_known(observed):
        return observed.on_inductors_draws(call)
    return observed.eager[call]


def baselines(observed: Observation, call: int = 0) -> Iterator[tuple[Depth, Result, Result]]:
    """Each depth's result beside that of the run without its addition, so that a fault is reported once."""
    before = observed.eager[call].result
    for depth, run in observed.runs.items():
        if call >= len(run.results):
            return
        if (reference := _reference_for(observed, depth, call)) is not observed.eager[call]:
            before = reference.result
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
    blind: Counter[str] = Counter()  # how many of a result's elements have no bound
    sizes: dict[str, int] = {}
    deepest = None
    for depth, before, result in baselines(observed, call):
        expected, got = part(before), part(result)
        if list(expected) != list(got):
            message, probe = "The results have another structure.", Probe.of(assert_same_structure, calls=call + 1)
            yield Finding(check, "structure", depth, message, ", ".join(expected), ", ".join(got), probe=probe)
            wrong.update(expected)
            break
        hides_draws = depth == Depth.INDUCTOR and not draws_are_known(observed)
        if hides_draws and (drawn := depending_on_draws(observed, call) & expected.keys()):
            excused |= drawn
            yield _DRAWN
        findings = []
        for name in (name for name in expected if name not in wrong and name not in excused):
            outcome = _compare_one(observed, check, depth, call, name, expected[name], result)
            if isinstance(outcome, Finding):
                wrong.add(name)
                findings.append(outcome)
            elif isinstance(outcome, Skipped):
                excused.add(name)
                yield outcome
            elif outcome > blind[name]:
                blind[name], sizes[name] = outcome, count_of(got[name])
        yield from findings[:1]
        deepest = depth
    if blind := Counter({name: count for name, count in blind.items() if name not in wrong}):
        excused.update(name for name, count in blind.items() if 2 * count > sizes[name])
        yield _about_blind_elements(check, blind, sizes, is_counted=call == 0)
    if counted:
        complete = deepest is not None and deepest >= observed.settings.depth and bool(observed.graphs)
        judged = [name for name in counted if name in wrong or (complete and name not in excused)]
        yield Judged("gradients" if check == "gradients" else "values", len(judged), len(counted))
        if not complete and len(judged) < len(counted):
            reason = "a run did not get to its end" if observed.graphs else "no graph was traced"
            yield Skipped(check, f"not applied at depth {observed.settings.depth}, because {reason}.")


def _about_blind_elements(check: str, blind: Counter[str], sizes: dict[str, int], is_counted: bool) -> Skipped:
    reason = "because rounding alone can move them by their own size, or decides whether they are finite or there"
    if not is_counted:
        return Skipped(check, f"not applied to some elements, {reason}.")
    worst = max(blind, key=lambda name: blind[name] / max(sizes[name], 1))
    which = f"{blind[worst]:,} of {plural(sizes[worst], 'element')} of {worst}"
    if len(blind) > 1:
        which += f", and {blind.total() - blind[worst]:,} of {plural(len(blind) - 1, 'other result')}"
    return Skipped(check, f"not applied to {which}, {reason}.", elements=blind.total())


def _compare_one(
    observed: Observation, check: str, depth: Depth, call: int, name: str, expected: Any, result: Result
) -> Finding | Skipped | int:
    """A number says that the result holds, and how many of its elements have no bound."""
    got = result.value(name)
    bit_for_bit = depth == Depth.PARTITION and observed.exact and observed.repeats_exactly

    def bound() -> Bound | None:
        return None if bit_for_bit else _yardstick_of(observed, depth, call).bound_for(name)

    found, blind = None, 0
    if not identical(expected, got):
        if _is_from_one_output(observed, call, name) and _is_nothing(expected) and _is_nothing(got):
            return 0  # a compiled backward is given zeros for the outputs that eager's would not visit
        if not bit_for_bit and _is_spoilt_by_unused_outputs(observed, call, name):
            return Skipped(check, "not applied to a backward from one output, where the others' zeros meet infinity.")
        if depth == Depth.TRACE and _explained_by_tracing(observed, name, expected, got):
            return 0
        if not bit_for_bit and id(got) in (cleared := _yardstick_of(observed, depth, call).cleared):
            blind = cleared[id(got)]
        elif not (found := difference(name, expected, got, within := bound())) and within:
            blind = unjudged_elements(name, got, within)
            if blind and within.failure:
                return Skipped(check, f"not applied, because the harness's float64 run raises {within.failure}")
    # A backward is free to use any formula for the same derivative.
    if not found and (bit_for_bit or name not in result.gradients):
        found = other_sign_of_zero(name, expected, got, bound)
    if not found:
        return blind
    finding = _finding(check, depth, call, name, found, result, _reference_for(observed, depth, call).result)
    if (found.kind, depth, call) == ("not finite", Depth.TRACE, 0):
        logged = observed.logged[0]
        finding.traits += traits_of_first_not_finite(logged, origins_of(observed, logged).near, got)
    if depth == Depth.INDUCTOR and _holds_if_casts_may_be_dropped(name, expected, got, bound()):
        finding.traits.append(Trait.DROPPED_CAST)
    if finding.probe and depth == Depth.INDUCTOR and draws_are_known(observed):
        finding.probe = replace(finding.probe, draws_of=reference_to(observed.target.inductor))
    return finding


def _holds_if_casts_may_be_dropped(name: str, expected: Any, got: Any, bound: Bound | None) -> bool:
    if not (bound and bound.widens_a_cast):
        return False
    lenient = Bound(bound.run, {name: bound.eager[name]}, keeps_casts=False)
    return not (difference(name, expected, got, lenient) or other_sign_of_zero(name, expected, got, lambda: lenient))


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
    if found.has_a_bound and value.index is not None:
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
