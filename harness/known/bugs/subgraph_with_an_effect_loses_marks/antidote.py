from typing import Any

from torch._higher_order_ops.utils import FunctionalizeCtxWrapper
from torch.fx import GraphModule, Interpreter, traceback

from harness.known.patches.patching import Patch, around


def subgraph_with_an_effect_loses_marks() -> Patch:
    """The wrapped body is run by an interpreter."""

    def interpreted(body: GraphModule) -> Any:
        return traceback.preserve_node_meta()(lambda *args: Interpreter(body).run(*args))

    def create(original: Any, wrapper: Any, context: Any, body: Any) -> None:
        is_wrapped = getattr(body, "__name__", "") == "wrapped_subgraph"
        for cell in body.__closure__ if is_wrapped else ():
            if isinstance(cell.cell_contents, GraphModule):
                cell.cell_contents = interpreted(cell.cell_contents)
        original(wrapper, context, body)

    return around(FunctionalizeCtxWrapper, "__init__", create)
