from typing import Any

from torch._inductor.output_code import RegionalOutputCode

from harness.known.patches.patching import Patch, around


def reload_local_module() -> Patch:
    """A backward node's stack of modules is left out of a pickle, as a forward node's is."""

    def prepare(original: Any, code: Any) -> None:
        keeps = code._node_metadata_key_filter
        code._node_metadata_key_filter = keeps and (lambda key: key != "fwd_nn_module_stack" and keeps(key))
        try:
            original(code)
        finally:
            code._node_metadata_key_filter = keeps

    return around(RegionalOutputCode, "prepare_for_serialization", prepare)
