import operator
from typing import Any
from unittest import mock

import torch
from torch._functorch import partitioners
from torch._subclasses.functional_tensor import FunctionalTensorMode, PythonFunctionalizeAPI
from torch.fx import GraphModule

from harness.known.patches.patching import Patch, around, together
from harness.repro.regions import annotations_of


def checkpointed_draw_unmarked() -> Patch:
    """The ops that save and replay a draw's random state get that draw's annotations."""

    def functionalize(
        original: Any, joint: GraphModule, forward: GraphModule, backward: GraphModule, *args: Any
    ) -> Any:
        before = {node: annotations_of(node) for gm in (forward, backward) for node in gm.graph.nodes}
        graphs = original(joint, forward, backward, *args)
        for gm in graphs:
            replaced = [node for node in before if node.graph is gm.graph and node._erased]
            wrappers = [node for node in gm.graph.nodes if node not in before and node.name.startswith("run_")]
            for old, new in zip(replaced, wrappers):
                for node in (new, *(user for user in new.users if user.target is operator.getitem)):
                    node.meta["custom"] = dict(before[old])
        return graphs

    draw = torch._prims.rng_prims.run_and_save_rng_state

    def draw_functionally(mode: Any, op: Any, *args: Any, **kwargs: Any) -> Any:
        """A region is traced again, and torch has no rule for this op there."""
        tensors: Any = PythonFunctionalizeAPI(mode)
        with tensors.redispatch_to_next():
            return tensors.wrap_tensors(draw(op, *tensors.unwrap_tensors(args), **tensors.unwrap_tensors(kwargs)))

    return together(
        around(partitioners, "functionalize_rng_ops", functionalize),
        mock.patch.dict(draw.python_key_table, {FunctionalTensorMode: draw_functionally}),
    )
