from typing import Any

import torch
from torch._functorch._aot_autograd import runtime_wrappers

from harness.known.patches.patching import Patch, around


def overlap_is_overlooked() -> Patch:
    """Inputs also overlap if they have an element in common, at the sizes that are traced."""

    def as_traced(numbers: Any) -> list[Any]:
        return [each.node.hint if isinstance(each, torch.SymInt) else each for each in numbers]

    def places_of(tensor: torch.Tensor) -> set[int]:
        places = set(as_traced([tensor.storage_offset()]))
        for size, stride in zip(as_traced(tensor.shape), as_traced(tensor.stride())):
            places = {each + step * stride for each in places for step in range(size)}
        return places

    def compute(original: Any, config: Any, inputs: Any, sharing: list[int]) -> set[int]:
        found = original(config, inputs, sharing)
        if len(sharing) < 2 or len(found) == len(sharing):
            return found
        places = {index: places_of(inputs[index]) for index in sharing}
        return found | {one for one in places for other in places if one != other and places[one] & places[other]}

    return around(runtime_wrappers, "compute_overlapping_inputs", compute)
