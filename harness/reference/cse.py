"""A min-cut partitioner that merges equal ops only if their annotations are equal too."""

import operator
from typing import Any

from torch.fx import GraphModule

from harness.reference import internals
from harness.reference.cutting import frozen

_TAG = "annotations_for_cse"


def min_cut_partition(joint: GraphModule, joint_inputs: Any, **options: Any) -> tuple[GraphModule, GraphModule]:
    """A `partition_fn` for `aot_autograd`."""
    if internals.cse_is_on():
        # Torch's CSE compares keyword arguments, so for its duration the annotations are one.
        numbers: dict[Any, int] = {}
        returned = {each for node in joint.graph.output_node().all_input_nodes for each in internals.storages(node)}
        for node in joint.graph.nodes:
            if node.op == "call_function" and node.target is not operator.getitem:
                # Merging what is returned would make two results one tensor. Torch sees that only outside tuples.
                identity = node if returned & internals.storages(node) else frozen(internals.annotations(node))
                number = numbers.setdefault(identity, len(numbers))
                node.kwargs = {**node.kwargs, _TAG: number}
        merged = internals.fx_graph_cse(joint.graph)
        for node in (*joint.graph.nodes, *merged.nodes):
            node.kwargs = {key: value for key, value in node.kwargs.items() if key != _TAG}
        joint.graph = merged
    return internals.min_cut_without_cse(joint, joint_inputs, **options)
