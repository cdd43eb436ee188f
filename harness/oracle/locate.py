"""Finding the first region at which values go wrong."""

from typing import Any

import torch

from harness.core.findings import Finding
from harness.core.names import Depth
from harness.oracle.bound import Bound
from harness.oracle.numbers import difference
from harness.repro.trees import flat_tensors
from harness.run import calls
from harness.run.calls import Watcher
from harness.run.compiled.observe import Observer
from harness.run.compiled.watched_region import WatchedRegion
from harness.run.devices import random_state, rewound_to
from harness.run.observation import Observation

Place = tuple[int, int]  # a graph and one of its regions


def name_first_wrong_region(observer: Observer, observed: Observation, finding: Finding) -> None:
    if finding.value is None or finding.value.index is None or finding.depth == Depth.TRACE:
        return
    if finding.depth == Depth.PARTITION:
        place = _where_bits_part(observed)
    elif observed.ranks > 1:
        return  # a region cannot be run again by one rank alone
    else:
        place = _where_inductor_is_wrong(observer, finding.value.call)
    if place is None:
        return
    graph = observer.recorder.graphs[place[0]]
    members = graph.regions[place[1]].ops
    lines = list(dict.fromkeys(graph.ops[index].line for index in members if graph.ops[index].line))
    finding.first_region = f"{graph.role} region {graph.regions_in_order().index(place[1])}"
    if lines:
        finding.first_region += f" ({', '.join(lines[:4])})"
    finding.ops = [(place[0], index) for index in members]


def _where_bits_part(observed: Observation) -> Place | None:
    """At the first op that gives bits which the run with no pass never had, or that reads such bits."""
    plain = observed.runs[Depth.TRACE].log.ops
    usual = {bits for ran in plain for bits in (*ran.key.inputs, *ran.key.results)}
    last: Place | None = None
    for ran in observed.runs[Depth.PARTITION].log.ops:
        if ran.region is not None:
            last = ran.graph, ran.region
        if not usual.issuperset(ran.key.results):
            return last
    return last


def _where_inductor_is_wrong(observer: Observer, call: int) -> Place | None:
    """Run each region both ways on the inputs that it really gets."""
    wrong: list[Place] = []
    device = observer.case.settings.device

    def probe(region: WatchedRegion, args: tuple[Any, ...]) -> None:
        def run(function: Any, watcher: Watcher) -> dict[str, torch.Tensor]:
            copies = [_copy(each) if isinstance(each, torch.Tensor) else each for each in args]
            with rewound_to(random_state(device), device), watcher.forward():
                results = flat_tensors(function(*copies))
            return {f"result {at}": watcher.read(each) for at, each in enumerate(results)}

        def compiled(*copies: Any) -> Any:
            results = region.compiled(*copies)
            if region.draws:
                results, drawn[:] = region.draws.split(results)
            return results

        def uncompiled(*copies: Any) -> Any:
            return region.draws.replay(drawn, copies) if region.draws else region.stand_in(*copies)

        if region.compiled and not wrong:
            drawn: list[torch.Tensor] = []
            got, expected = run(compiled, Watcher()), run(uncompiled, Watcher())
            bound = Bound(lambda watcher: run(uncompiled, watcher), expected)
            if any(difference(name, expected[name], got.get(name), bound) for name in expected):
                wrong.append(region.place)

    observer.recorder.probe = probe
    observer.recorder.depth = Depth.INDUCTOR
    with observer.case.environment():
        calls.call(observer.case, observer.step, observer.eager.calls[call].trial)
    observer.recorder.probe = None
    return wrong[0] if wrong else None


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    """With the same strides, which a compiled region insists on."""
    storage: Any = tensor.untyped_storage().clone()
    return tensor.detach().new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
