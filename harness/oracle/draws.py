"""Which results depend on numbers that Inductor draws in its own way."""

from dataclasses import replace

from harness.core.names import Depth
from harness.core.settings import COMPILE_KEY
from harness.run.eager.op import EagerOp
from harness.run.observation import LoggedCall, Observation
from harness.run.same import identical


def draws_differ(observed: Observation) -> bool:
    """Whether a region draws with Inductor's own generator, which is documented to differ from eager's."""
    return Depth.INDUCTOR in observed.runs and bool(_kinds_of_draws(observed))


def draws_are_known(observed: Observation) -> bool:
    """Whether every such region hands out what it drew."""
    return draws_differ(observed) and _kinds_of_draws(observed) == {"shown"}


def _kinds_of_draws(observed: Observation) -> set[str]:
    return {region.draws for graph in observed.graphs for region in graph.regions if region.draws}


def depending_on_draws(observed: Observation, call: int = 0) -> set[str]:
    """By name. A draw outside any region counts too once a region has drawn, for the generator has then moved."""
    if not draws_differ(observed):
        return set()
    logged = observed.log_eagerly(call)
    return _following_from_draws(logged) | _changing_with_the_seed(observed, call)


def _following_from_draws(logged: LoggedCall) -> set[str]:
    log = logged.eager
    draws = [op for op in log.ops if op.random and "attention" not in op.key.name]
    first = next((op.index for op in draws if COMPILE_KEY in (op.marks or ())), 0)
    dependent: set[EagerOp] = set()
    numbers = sorted(log.read_by_python, key=lambda each: each[0])
    escaped = False  # into a Python number, from where it may steer anything
    for op in log.ops:
        while numbers and numbers[0][0] <= op.index:
            escaped |= numbers.pop(0)[1] in dependent
        if escaped or (op.random and op.index >= first) or dependent.intersection(op.sources):
            dependent.add(op)
    escaped |= any(op in dependent for _, op in numbers)
    names = {name for name, op in logged.makers.items() if op in dependent}
    return names | {name for name in logged.names if escaped and name not in logged.makers}


def _changing_with_the_seed(observed: Observation, call: int) -> set[str]:
    """This sees what leaves torch's ops altogether, such as by `numpy()` or `tolist()`."""
    eager = observed.eager[call]
    first = eager.result.values()
    again = observed.call(None, replace(eager.trial, random_state=eager.result.random_state)).values()
    return {name for name in first if not identical(first[name], again.get(name))}
