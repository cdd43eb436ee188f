"""Inductor's own random numbers cannot equal eager's, so what depends on them is tested by its properties."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from unittest import mock

import torch

from harness.checks import Outcome, rule
from harness.core.findings import Finding, Skipped
from harness.core.names import Depth, Part
from harness.core.recipe import Probe
from harness.oracle.draws import depending_on_draws, draws_are_known
from harness.repro.running import Run, can_have_a_gradient, tangents_for
from harness.repro.trees import tensors_in
from harness.run.calls import Leaves, Result
from harness.run.observation import Observation
from harness.run.same import first_difference
from harness.run.trials import Trial

KINDS = {
    "not repeatable": "A compiled random op ignores the seed",
    "stuck": "A compiled random op gives the same numbers on every call",
    "distribution": "A compiled random op has the wrong distribution",
    "mask": "The backward of a random op does not use the forward's numbers",
}
CALLS = 24
# Of the CALLS * CALLS pairs of an eager and a compiled call. By chance that happens less than once in 1e10.
MOST_PAIRS_IN_ONE_ORDER = 0.985
TRIES = 3  # of the slope, each with other draws
STEP = 3e-3


@rule(KINDS, rank=65, parts=[Part.COMPILER])
def check(observed: Observation) -> Iterator[Outcome]:
    names = depending_on_draws(observed)
    if not names or not observed.runs[Depth.INDUCTOR].results:
        return
    first = observed.runs[Depth.INDUCTOR].results[0]
    name = first_difference(first.values(), observed.call(Depth.INDUCTOR, observed.eager[0].trial).values())
    if name and observed.repeats_exactly:
        message = f"With the same seed, {name} differs between two calls."
        yield _finding("not repeatable", message, "the same numbers", "others", assert_repeatable)
        return
    eager = _consecutive_calls(observed, None, names)
    compiled = _consecutive_calls(observed, Depth.INDUCTOR, names)
    # Where the draws are known, the gradients are compared by value.
    slopes = () if draws_are_known(observed) else _mask(observed, names)
    findings = itertools.chain(_stuck(eager, compiled), _distribution(eager, compiled), slopes)
    yield from itertools.islice(findings, 1)


def _finding(kind: str, message: str, expected: str, got: str, probe: Any, **arguments: Any) -> Finding:
    finding = Finding("random", kind, Depth.INDUCTOR, message, expected, got)
    finding.probe = replace(Probe.of(probe, **arguments), same_inputs=True)
    return finding


Summaries = dict[str, list[float]]


def _consecutive_calls(observed: Observation, depth: Depth | None, names: set[str]) -> Summaries:
    """On the same inputs, with the generator left to run on."""
    summaries: Summaries = {}
    result = observed.eager[0].result
    for _ in range(CALLS):
        result = observed.call(depth, replace(observed.eager[0].trial, random_state=result.random_state))
        tensors = {name: each for name, each in result.values().items() if name in names and torch.is_tensor(each)}
        for label, number in summarise(tensors).items():
            summaries.setdefault(label, []).append(number)
    return summaries


def summarise(tensors: dict[Any, torch.Tensor]) -> dict[str, float]:
    """A few numbers for each tensor, and one for how it goes together with the one before."""
    numbers, earlier = {}, torch.empty(0)
    for name, tensor in tensors.items():
        values = tensor.detach().real.flatten().cpu().double().nan_to_num(0, 0, 0)
        numbers[f"the checksum of {name}"] = values @ torch.linspace(1, 2, len(values), dtype=torch.float64).cpu()
        numbers[f"the mean of {name}"] = values.mean()
        numbers[f"the magnitude of {name}"] = values.abs().mean()
        numbers[f"the spread of {name}"] = (values - values.mean()).square().mean().sqrt()
        numbers[f"the share of zeros in {name}"] = (values == 0).double().mean()
        if earlier.shape == values.shape:
            numbers[f"the distance to the result before of {name}"] = (values - earlier).abs().mean()
        earlier = values
    return {label: float(number.nan_to_num()) for label, number in numbers.items()}


def _stuck(eager: Summaries, compiled: Summaries) -> Iterator[Finding]:
    for label, numbers in eager.items():
        if label.startswith("the checksum") and label in compiled and _varies(label, eager):
            ours, theirs = len(set(numbers)), len(set(compiled[label]))
            if ours >= CALLS - 2 and theirs <= CALLS // 4:
                message = f"Calls in a row repeat their random numbers in {label.removeprefix('the checksum of ')}."
                expected = f"about {ours} different results in {CALLS} calls, as in eager"
                yield _finding("stuck", message, expected, str(theirs), assert_new_numbers, calls=CALLS)


def _varies(checksum: str, eager: Summaries) -> bool:
    """By more than rounding, which is all that varies in a sum of shuffled numbers."""
    numbers = eager[checksum]
    return max(numbers) - min(numbers) > 0.05 * max(eager[checksum.replace("checksum", "magnitude")])


def _distribution(eager: Summaries, compiled: Summaries) -> Iterator[Finding]:
    for label, numbers in eager.items():
        if not label.startswith("the checksum") and label in compiled:
            ours, theirs = torch.tensor(numbers), torch.tensor(compiled[label])
            name = label.rpartition(" of ")[2] if "gradient" not in label else label[label.index("gradient") :]
            scale = 1.0 if "zeros" in label else max(eager.get(f"the magnitude of {name}", numbers))
            if lie_apart(ours, theirs, scale):
                expected = f"{ours.min():.4g} to {ours.max():.4g}, as in eager"
                got = f"{theirs.min():.4g} to {theirs.max():.4g}"
                message = f"Over {CALLS} calls, {label} is not eager's."
                yield _finding("distribution", message, expected, got, assert_same_distribution, calls=CALLS)


def lie_apart(first: torch.Tensor, second: torch.Tensor, scale: float) -> bool:
    """A rank test, which assumes nothing of the distribution. A difference that rounding could make is none."""
    rounding = 0.02 * abs(scale)
    gaps = first[:, None] - second[None, :]
    in_one_order = max((gaps > rounding).double().mean().item(), (gaps < -rounding).double().mean().item())
    return in_one_order > MOST_PAIRS_IN_ONE_ORDER


def _mask(observed: Observation, names: set[str]) -> Iterator[Finding | Skipped]:
    """With its draws fixed the forward is an ordinary function, and the gradient must be that function's slope."""
    first = observed.eager[0].result
    leaves = {
        name: each for name, each in first.gradients.items() if name in names and each is not None and each.numel()
    }
    if not leaves:
        return
    if observed.ranks > 1:
        yield Skipped("random", "the backward's use of the forward's draws is not tested across ranks.")
        return
    outputs = [each for each in first.outputs.values() if can_have_a_gradient(each)]
    if any(each.dtype not in (torch.float32, torch.float64) for each in (*leaves.values(), *outputs)):
        yield Skipped("random", "the backward's use of the forward's draws is not tested in low precision.")
        return
    try:
        errors = sorted(_slope_errors(observed, Depth.INDUCTOR, leaves))
        if not errors[0] > 0.03:
            return
        usual = max(_slope_errors(observed, None, leaves))
    except RuntimeError:  # an input whose elements overlap cannot be nudged
        usual, errors = torch.inf, [0.0]
    if errors[0] > 6 * usual:
        message = "The gradients are not the slope of the forward that was run."
        expected, got = f"an error of about {usual:.2g}, as in eager", f"{errors[0]:.2g}"
        yield _finding("mask", message, expected, got, assert_gradient_is_the_slope, limit=round(errors[0] / 3, 4))
    else:
        yield Skipped("random", "the backward's use of the forward's draws is not tested: the case is not smooth.")


def _slope_errors(observed: Observation, depth: Depth | None, leaves: Leaves) -> Iterator[float]:
    """Along the gradient itself, as a share of the slope that it claims."""
    trial, result = observed.eager[0].trial, observed.eager[0].result
    for _ in range(TRIES):
        trial = replace(trial, random_state=result.random_state)
        result = observed.call(depth, trial)
        steps, claimed = steps_along([result.gradients[name] for name in leaves])
        ahead = observed.call(depth, replace(trial, nudges=dict(zip(leaves, steps))))
        behind = observed.call(depth, replace(trial, nudges={name: -step for name, step in zip(leaves, steps)}))
        yield abs((_loss(ahead, trial) - _loss(behind, trial)) / 2 - claimed) / max(claimed, 1e-9)


def steps_along(gradients: list[torch.Tensor]) -> tuple[list[torch.Tensor], float]:
    """A small step for each leaf, and by how much the gradients say that it raises the loss."""
    largest = max(float(gradient.abs().max()) for gradient in gradients) or 1.0
    steps = [gradient * (STEP / largest) for gradient in gradients]
    return steps, sum(float((gradient.double() * step).sum()) for gradient, step in zip(gradients, steps))


def _loss(result: Result, trial: Trial) -> float:
    outputs = [each for each in result.outputs.values() if can_have_a_gradient(each)]
    return weighted_sum(outputs, trial.seed) * (2 if trial.manner else 1)


def weighted_sum(outputs: list[torch.Tensor], seed: int) -> float:
    """The loss whose gradient the backward computes."""
    pairs = zip(outputs, tangents_for(outputs, seed))
    return sum(float((output.detach().double() * tangent).sum()) for output, tangent in pairs)


def results_of(run: Run, seed: int) -> dict[int, torch.Tensor]:
    results = run(seed)
    return dict(enumerate(tensors_in([results["outputs"], results.get("gradients")])))


def assert_repeatable(compiled: Run) -> None:
    torch.testing.assert_close(results_of(compiled, 0), results_of(compiled, 0), rtol=0, atol=0, equal_nan=True)


def summaries_of(run: Run, calls: int) -> dict[str, torch.Tensor]:
    with mock.patch.object(torch, "manual_seed"):  # the generator runs on from call to call
        summaries = [summarise(results_of(run, 0)) for _ in range(calls)]
    return {label: torch.tensor([each[label] for each in summaries]) for label in summaries[0]}


def assert_new_numbers(baseline: Run, compiled: Run, calls: int) -> None:
    expected, got = summaries_of(baseline, calls), summaries_of(compiled, calls)
    for label in expected:
        if label.startswith("the checksum") and len(expected[label].unique()) > calls * 0.75:
            assert len(got[label].unique()) > calls / 4, f"expected {label} to vary, got {got[label]}"


def assert_same_distribution(baseline: Run, compiled: Run, calls: int) -> None:
    expected, got = summaries_of(baseline, calls), summaries_of(compiled, calls)
    for label in expected:
        if not label.startswith("the checksum"):
            apart = lie_apart(expected[label], got[label], scale=float(expected[label].abs().max()))
            assert not apart, f"expected {label} like {expected[label]}, got {got[label]}"


def assert_gradient_is_the_slope(compiled: Run, state: Sequence[torch.Tensor], limit: float) -> None:
    results = compiled(0)
    leaves = [tensor for tensor in (*tensors_in(results["inputs"]), *state) if tensor.requires_grad]
    gradients = {leaf: gradient for leaf, gradient in zip(leaves, results["gradients"]) if gradient is not None}
    steps, expected = steps_along(list(gradients.values()))
    losses = []
    for factor in (1, -2):
        for leaf, step in zip(gradients, steps):
            leaf.data += factor * step
        losses.append(weighted_sum(list(filter(can_have_a_gradient, compiled(0)["outputs"])), 0))
    got = (losses[0] - losses[1]) / 2
    assert abs(got - expected) <= limit * expected, f"expected the loss to rise by {expected}, got {got}"
