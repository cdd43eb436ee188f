import dataclasses
from typing import Any

from torch._functorch._aot_autograd import runtime_wrappers

from harness.known.patches.patching import Patch, around


def view_of_an_overlapping_input() -> Patch:
    """Such a view is made again from its sizes and strides."""

    def create(original: Any, *args: Any) -> Any:
        metadata, written = original(*args)
        metadata.output_info = [dataclasses.replace(each, view_meta_sequence=None) for each in metadata.output_info]
        return metadata, written

    return around(runtime_wrappers, "create_synthetic_base_metadata", create)
