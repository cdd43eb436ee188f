from typing import Any

from torch._dynamo.variables import higher_order_ops, invoke_subgraph
from torch.fx import GraphModule, traceback

from harness.known.patches.patching import Patch, around, together
from harness.repro.regions import annotations_of, calls_in


def subgraph_under_two_marks() -> Patch:
    """Two traces of a subgraph are the same only if their annotations are. None is reused once those have differed."""

    def are_same(original: Any, name: str, first: GraphModule, second: GraphModule, *args: Any) -> bool:
        same_annotations = list(map(annotations_of, calls_in(first))) == list(map(annotations_of, calls_in(second)))
        return same_annotations and original(name, first, second, *args)

    def has_entries(original: Any, translator: Any, function: Any, *args: Any, **kwargs: Any) -> bool:
        by_function = vars(translator.output).setdefault("annotations_round_calls", {})
        seen = by_function.setdefault(invoke_subgraph.get_fn_code(function), set())
        seen.add(repr(traceback.get_current_meta().get("custom") or {}))
        return len(seen) == 1 and original(translator, function, *args, **kwargs)

    return together(
        around(higher_order_ops, "are_same_graph_modules", are_same),
        around(invoke_subgraph, "has_reuse_entries", has_entries),
    )
