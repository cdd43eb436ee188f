from typing import Any

from torch._dynamo.output_graph import OutputGraph
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch.fx import traceback

from harness.known.patches.patching import Patch, around, together, with_meta


def graph_break_in_decorated() -> Patch:
    """A frame that starts inside a real `annotate` is traced with its annotations, and compiled without them."""

    def trace(original: Any, translator: Any) -> Any:
        if not traceback.get_current_meta().get("custom"):
            return original(translator)
        # A copy, because an `annotate` inside the frame writes to the dict that it finds.
        with with_meta(custom=dict(traceback.get_current_meta()["custom"])), traceback.preserve_node_meta():
            return original(translator)

    def call_backend(original: Any, *args: Any) -> Any:
        if not traceback.get_current_meta().get("custom"):
            return original(*args)
        with with_meta(custom={}):
            return original(*args)

    return together(
        around(InstructionTranslator, "run", trace), around(OutputGraph, "call_user_compiler", call_backend)
    )
