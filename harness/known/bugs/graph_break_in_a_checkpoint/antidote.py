from typing import Any

import torch
from torch._dynamo.variables import ConstantVariable, SkipFunctionVariable

from harness.known.patches.patching import Patch, around


def graph_break_in_a_checkpoint() -> Patch:
    """Inside a checkpoint, `graph_break()` does nothing. Any other break has to be taken out by hand."""

    def is_in_a_checkpoint(tracer: Any) -> bool:
        return bool(tracer) and ("checkpoint" in str(tracer.source_target) or is_in_a_checkpoint(tracer.parent))

    def call(original: Any, variable: Any, translator: Any, *args: Any) -> Any:
        if variable.value is torch._dynamo.graph_break and is_in_a_checkpoint(translator.output.current_tracer):
            return ConstantVariable.create(None)
        return original(variable, translator, *args)

    return around(SkipFunctionVariable, "call_function", call)
