from typing import Any

import torch
from torch.fx import GraphModule
from torch.fx.passes import regional_inductor as regional

from harness.known.patches.patching import Patch, around


def cond_branch_marked() -> Patch:
    """A body keeps the plain calling convention, unless `invoke_subgraph` calls it."""

    def compile_all(original: Any, gm: GraphModule) -> GraphModule:
        result = original(gm)
        for node in gm.graph.find_nodes(op="get_attr"):
            body = getattr(gm, node.target)
            plain = all(user.target is not torch.ops.higher_order.invoke_subgraph for user in node.users)
            if plain and isinstance(body, GraphModule) and getattr(body, "_boxed_call", False):
                body.graph.set_codegen(torch.fx.graph.CodeGen())
                body.recompile()
        return result

    return around(regional._RegionCompiler, "recursively_compile_regions", compile_all)
