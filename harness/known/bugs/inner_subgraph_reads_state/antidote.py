from typing import Any

from harness.known.patches.patching import Patch, around


def inner_subgraph_reads_state() -> Patch:
    """A region that names another one is traced again. With dynamic sizes, so is the inner one."""
    from torch._dynamo.variables import invoke_subgraph  # since torch 2.12

    def has_entries(original: Any, translator: Any, function: Any, *args: Any, **kwargs: Any) -> bool:
        names = function.get_code().co_names if hasattr(function, "get_globals") else ()
        named = [function.get_globals().get(each) for each in names]
        is_outer = any(hasattr(each, "__marked_compile_region_fn__") for each in named)
        output = translator.output
        lacks_the_sizes = output.current_tracer.parent and output.root_tracer.bound_symbols  # reuse would look them up
        return not (is_outer or lacks_the_sizes) and original(translator, function, *args, **kwargs)

    return around(invoke_subgraph, "has_reuse_entries", has_entries)
