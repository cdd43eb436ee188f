"""The first op whose result is wrong, for a result that is wrong with no pass."""

from collections.abc import Iterator
from typing import Any

import torch

from harness.core.traits import Trait
from harness.oracle.nearness import Nearness
from harness.run.observation import LoggedCall
from harness.run.tracer import Tracer


def traits_of_first_not_finite(logged: LoggedCall, near: Nearness, got: Any) -> Iterator[str]:
    """Of the op at which the NaN in this result begins. There is none if the graphs did not compute the result."""
    if not torch.is_tensor(got):
        return
    ops = [ran for ran in logged.traced.ops if ran.nodes]
    wrong = {Tracer(lambda _: None).fingerprint(got)}
    made = {bits for ran in ops for bits in ran.key.results}
    for ran in reversed(ops):
        # A loop stacks its body's results unseen.
        is_stacked = len(ran.nodes) > 1 and not wrong <= made and any(map(near.is_new_nan, ran.key.results))
        if is_stacked or wrong.intersection(ran.key.results):
            # A derivative may well be NaN. It becomes wrong where it is multiplied by a gradient that is none.
            if any(map(near.is_zero, ran.key.inputs)) and ran.key.name != "add":
                yield Trait.FIRST_WRONG_ON_ZEROS
                return
            wrong.update(bits for bits in ran.key.inputs if near.is_new_nan(bits))
