from typing import Any

from harness.known.patches.patching import Patch, around


def subgraph_rebound_global() -> Patch:
    """A region that names a global or an attribute which has been assigned to is traced again."""
    from torch._dynamo.variables import invoke_subgraph  # since torch 2.12

    def has_entries(original: Any, translator: Any, function: Any, *args: Any, **kwargs: Any) -> bool:
        assigned = {name for names in translator.output.side_effects.store_attr_mutations.values() for name in names}
        names = function.get_code().co_names if hasattr(function, "get_code") else ()
        return assigned.isdisjoint(names) and original(translator, function, *args, **kwargs)

    return around(invoke_subgraph, "has_reuse_entries", has_entries)
