"""What the `make_fx` entry needs, for a torch before 2.13."""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch._functorch._aot_autograd.logging_utils import setup_stacktrace_preservation_hooks
from torch.fx.experimental.proxy_tensor import get_proxy_mode


def backporting_backward_tracing() -> Any:
    return mock.patch.multiple(
        torch.compiler,
        create=True,
        _non_strict_tracing_context=getattr(torch.compiler, "_non_strict_tracing_context", contextlib.nullcontext),
        _patch_engine_backward=linking_backward_nodes,
    )


@contextlib.contextmanager
def linking_backward_nodes() -> Iterator[None]:
    """Each gets the `seq_nr` of its forward op, and is flagged as of the backward."""
    run_backward = torch.autograd._engine_run_backward

    def run_linked(outputs: Any, *args: Any, **kwargs: Any) -> Any:
        graph = get_proxy_mode().tracer.graph  # type: ignore[union-attr]
        forward = set(graph.nodes)
        setup_stacktrace_preservation_hooks([each.grad_fn for each in outputs if getattr(each, "grad_fn", None)])
        gradients = run_backward(outputs, *args, **kwargs)
        for node in set(graph.nodes) - forward:
            node.meta["autograd_backward"] = True
        return gradients

    with mock.patch.object(torch.autograd, "_engine_run_backward", run_linked):
        yield
