import torch
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from harness.known.patches.partitioning import telling_apart
from harness.known.patches.patching import Patch


def cse_aliases_outputs() -> Patch:
    """CSE spares an op with several results if one of them is an output."""

    def storages(nodes: list[Node]) -> set[int]:
        values = tree_leaves([node.meta.get("val") for node in nodes])
        return {id(each.untyped_storage()) for each in values if torch.is_tensor(each) and each.layout == torch.strided}

    def label_of(node: Node) -> str:
        several = isinstance(node.meta.get("val"), tuple | list)
        return node.name if several and storages([node]) & storages(node.graph.output_node().all_input_nodes) else ""

    return telling_apart(label_of)
