"""Finding the first region at which values go wrong."""

from collections.abc import Callable
from typing import Any

import torch

from harness.records import Finding
from harness.run import calls
from harness.run.calls import Watcher
from harness.run.observe import Observation, Observer
from harness.run.recorder import WatchedRegion
from harness.run.shadow import Bound
from harness.run.trees import flat_tensors

Place = tuple[int, int]  # a graph and one of its regions
Differs = Callable[[str, Any, Any, Bound], object]


def first_wrong_region(observer: Observer, finding: Finding, differs: Differs) -> Place | None:
    if finding.depth == "partition":
        return _where_bits_part(observer.seen)
    return _where_inductor_is_wrong(observer, finding.details["call"], differs)


def _where_bits_part(seen: Observation) -> Place | None:
    """At the first op that gives bits which the run with no pass never had, or that reads such bits."""
    plain = seen.runs["trace"].log.ops
    usual = {bits for ran in plain for bits in (*ran.key.inputs, *ran.key.results)}
    last: Place | None = None
    for ran in seen.runs["partition"].log.ops:
        if ran.region is not None:
            last = ran.graph, ran.region
        if not usual.issuperset(ran.key.results):
            return last
    return last


def _where_inductor_is_wrong(observer: Observer, call: int, differs: Differs) -> Place | None:
    """Run each region both ways on the inputs that it really gets."""
    wrong: list[Place] = []

    def probe(region: WatchedRegion, args: tuple[Any, ...]) -> None:
        def run(function: Any, watcher: Watcher) -> dict[str, torch.Tensor]:
            copies = [_copy(each) if isinstance(each, torch.Tensor) else each for each in args]
            with torch.random.fork_rng(devices=[]), watcher.forward():
                results = flat_tensors(function(*copies))
            return {f"result {at}": watcher.read(each) for at, each in enumerate(results)}

        if region.compiled and not wrong:
            expected, got = run(region.stand_in, Watcher()), run(region.compiled, Watcher())
            bound = Bound(lambda watcher: run(region.stand_in, watcher), expected)
            if any(differs(name, expected[name], got.get(name), bound) for name in expected):
                wrong.append(region.place)

    observer.recorder.probe = probe
    with observer.case.environment():
        calls.call(observer.case, observer.step, observer.seen.draws[call])
    observer.recorder.probe = None
    return wrong[0] if wrong else None


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    """With the same strides, which a compiled region insists on."""
    storage: Any = tensor.untyped_storage().clone()
    return tensor.detach().new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
