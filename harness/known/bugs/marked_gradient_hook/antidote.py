from typing import Any

import torch
from torch._higher_order_ops.utils import _maybe_run_with_interpreter

from harness.known.patches.patching import Patch, around, together, with_meta


def marked_gradient_hook() -> Patch:
    """A hook's body is traced node by node, which carries its annotations over."""
    from torch._higher_order_ops.register_hook import RegisterHookOp  # since torch 2.13

    def register(original: Any, op: Any, tensor: Any, body: Any, *captured: Any) -> Any:
        def hook(*arguments: Any) -> Any:
            with with_meta(in_grad_fn=1, grad_fn_seq_nr=[-2]):  # a number that no forward op has
                return _maybe_run_with_interpreter(body)(*arguments)

        return original(op, tensor, hook, *captured)

    def trace_the_body(original: Any, *args: Any) -> Any:
        with with_meta(custom={}):  # marks round the registration are closed by the time that the hook runs
            return original(*args)

    return together(
        around(RegisterHookOp, "__call__", register),
        around(torch._dynamo.variables.TensorVariable, "_method_register_hook", trace_the_body),
    )
