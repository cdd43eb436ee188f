from typing import Any
from unittest import mock

import torch
import torch.utils.checkpoint
from torch._dynamo.variables.ctx_manager import FxTracebackAnnotateVariable
from torch.fx import traceback

from harness.known.bugs.graph_break_in_decorated.antidote import graph_break_in_decorated
from harness.known.patches.patching import Patch, around, together


def graph_break_inside() -> Patch:
    """Dynamo opens the annotation again after a graph break, by calling a function that needs no arguments."""

    def create(original: Any, variable: Any, *args: Any, **kwargs: Any) -> None:
        original(variable, *args, **kwargs)
        variable.annotations = getattr(variable, "annotation", variable.target_values)  # named so since torch 2.14
        variable.target_values = ()

    def enter(original: Any, variable: Any, *args: Any) -> Any:
        with mock.patch.object(variable, "target_values", variable.annotations):
            return original(variable, *args)

    def reconstruct_type(variable: Any, codegen: Any) -> None:
        # As a constant, or with dynamic sizes Dynamo would make a symbol of each number in it.
        annotations = torch.compiler.assume_constant_result(lambda: variable.annotations)

        def reopen() -> Any:
            return traceback.annotate(annotations())

        codegen.append_output(
            codegen.create_load_global(codegen.tx.output.install_global("annotate", reopen), add=True)
        )

    return together(
        around(FxTracebackAnnotateVariable, "__init__", create),
        around(FxTracebackAnnotateVariable, "enter", enter),
        mock.patch.object(FxTracebackAnnotateVariable, "reconstruct_type", reconstruct_type),
        graph_break_in_decorated(),  # the callee that breaks the graph now starts inside a real `annotate`
    )
