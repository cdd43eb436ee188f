import copy
from typing import Any

from torch._functorch._aot_autograd import graph_compile
from torch.fx import GraphModule, Node

from harness.known.patches.patching import Patch, around


def float_of_a_size_unmarked() -> Patch:
    """The nodes that take an op's place get its annotations, and its checkpoint's tags."""

    def tensorify(original: Any, gm: GraphModule) -> None:
        settled = set(gm.graph.nodes)

        def replace(replace_uses: Any, old: Node, new: Node, *args: Any, **kwargs: Any) -> Any:
            carried = {key: old.meta[key] for key in ("custom", "recompute", "ac_graph_id") if key in old.meta}
            pending = [new] if isinstance(new, Node) else []  # it may be a number
            while pending:
                node = pending.pop()
                if node not in settled:
                    settled.add(node)
                    node.meta.update({key: copy.copy(each) for key, each in carried.items()})
                    pending += node.all_input_nodes
            return replace_uses(old, new, *args, **kwargs)

        with around(Node, "replace_all_uses_with", replace):
            original(gm)

    return around(graph_compile, "_apply_tensorify_python_scalars", tensorify)
