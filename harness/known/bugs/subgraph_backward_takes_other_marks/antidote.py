from typing import Any

from torch._functorch._aot_autograd import utils as aot_utils
from torch.fx import GraphModule, Node

from harness.known.patches.patching import Patch, around


def subgraph_backward_takes_other_marks() -> Patch:
    """Each graph looks `seq_nr` up among its own forward ops only."""

    def copy_annotations(original: Any, gm: GraphModule, everywhere: dict[Any, Node]) -> None:
        own: dict[Any, Node] = {}
        aot_utils._collect_fwd_nodes_from_subgraph(gm, own)
        original(gm, own)

    return around(aot_utils, "_copy_metadata_to_bw_nodes_in_subgraph", copy_annotations)
