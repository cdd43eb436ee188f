"""Writes to inputs, buffers and containers, aliasing between results, and the random state afterwards match eager."""

from collections.abc import Iterator, Sequence

import torch

from harness.checks import Outcome, rule
from harness.core.findings import Finding, Judged, Skipped
from harness.core.names import Depth
from harness.core.recipe import Probe
from harness.oracle.compare import baselines, compare, kinds_about
from harness.oracle.draws import draws_differ
from harness.repro.running import Run
from harness.repro.trees import tensors_in
from harness.run.observation import Observation
from harness.run.same import identical

KINDS = {
    **kinds_about("mutated inputs or buffers"),
    "aliasing": "Aliasing between inputs and outputs differs from eager",
    "random state": "The RNG state after a call differs from eager",
}


@rule(KINDS, rank=70)
def check(observed: Observation) -> Iterator[Outcome]:
    first = observed.eager[0].result
    changed = [name for name in first.written if name in observed.logged[0].makers]
    yield from compare(observed, "effects", lambda result: result.written, counted=changed)
    if observed.entry.replays_side_effects:
        yield from compare(observed, "effects", lambda result: result.stored, counted=first.stored)
    elif stored := first.stored:
        yield Judged("values", 0, len(stored))
        yield Skipped("effects", f"not applied to {next(iter(stored))}, because {observed.settings.entry} drops it.")
    for depth, before, result in baselines(observed):
        if before.aliases != result.aliases:
            expected, got = _groups(before.aliases), _groups(result.aliases)
            probe = Probe.of(assert_same_aliasing, backward=False)
            yield Finding("effects", "aliasing", depth, "Other results share memory.", expected, got, probe=probe)
        if depth == Depth.INDUCTOR and draws_differ(observed):
            continue
        if not all(map(identical, before.random_state, result.random_state)):
            message, probe = "The random state afterwards differs.", Probe.of(assert_same_rng_state)
            yield Finding("effects", "random state", depth, message, "eager's state", "another state", probe=probe)


def _groups(aliases: list[list[str]]) -> str:
    return "; ".join(" and ".join(names) for names in aliases) or "none shared"


def assert_same_aliasing(baseline: Run, compiled: Run, state: Sequence[torch.Tensor]) -> None:
    def first_with_the_same_storage(run: Run) -> list[int]:
        results = run(0)
        tensors = tensors_in([results["inputs"], results["outputs"], state])
        addresses = [tensor.untyped_storage().data_ptr() for tensor in tensors if tensor.numel()]
        return [addresses.index(address) for address in addresses]

    expected = first_with_the_same_storage(baseline)
    got = first_with_the_same_storage(compiled)
    assert got == expected, f"expected {expected}, got {got}"


def assert_same_rng_state(baseline: Run, compiled: Run) -> None:
    baseline(0)
    expected = torch.rand(3)
    compiled(0)
    got = torch.rand(3)
    assert torch.equal(got, expected), f"expected the next random numbers to be {expected}, got {got}"
