from typing import Any

import torch
from torch._inductor.fx_passes import joint_graph

from harness.known.patches.patching import Patch, around


def times_zero_drops_nan() -> Patch:
    """A product of floats with the integer zero is not folded."""

    def replace(original: Any, node: torch.fx.Node, value: torch.Tensor) -> None:
        has_a_zero = any(type(each) is int and each == 0 for each in node.args)
        if not (has_a_zero and (value.is_floating_point() or value.is_complex())):
            original(node, value)

    def add_peepholes(original: Any, folder: Any) -> None:
        with around(folder, "add_node_replacement", replace):
            original(folder)

    return around(joint_graph.UniformValueConstantFolder, "_add_peephole_patterns", add_peepholes)
