"""For cases that bring their own backward, optimizer, traced graph or ranks."""

import copy
import functools
import gc
import os
import tempfile
import weakref
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import torch

from harness.repro.running import MakeInputs, Run
from harness.repro.trees import tensors_in


def with_its_gradients(step: Run, state: Sequence[torch.Tensor] = ()) -> Run:
    """For a step that has run its own backward."""

    def run(seed: int) -> dict[str, Any]:
        for tensor in state:
            tensor.grad = None
        results = step(seed)
        leaves = [tensor for tensor in dict.fromkeys([*tensors_in(results["inputs"]), *state]) if tensor.requires_grad]
        return {**results, "gradients": [leaf.grad for leaf in leaves]}

    return run


def resetting_optimizers(draw_inputs: MakeInputs) -> MakeInputs:
    optimizers = [each for each in gc.get_objects() if issubclass(type(each), torch.optim.Optimizer)]
    initial = [{key: dict(entry) for key, entry in each.state.items()} for each in optimizers]

    def draw() -> Any:
        for optimizer, state in zip(optimizers, initial):
            optimizer.zero_grad()
            optimizer.state.clear()
            optimizer.state.update({key: dict(entry) for key, entry in state.items()})
        return draw_inputs()

    return draw


def with_annotations_in_force(gm: torch.fx.GraphModule) -> torch.fx.GraphModule:
    """A copy that calls each op inside `annotate`, so that eager and any tracer see the nodes' annotations."""

    def annotated(target: Callable[..., Any], annotations: dict[str, Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            with torch.fx.traceback.annotate(annotations):
                return target(*args, **kwargs)

        return call

    def method(name: str) -> Callable[..., Any]:
        return lambda receiver, *args, **kwargs: getattr(receiver, name)(*args, **kwargs)

    graph = copy.deepcopy(gm.graph)
    attributes = {}
    for node in graph.nodes:
        target: Any = node.target
        if node.op in ("get_attr", "call_module"):
            value = torch.fx.graph_module._get_attr(gm, target)
            is_a_graph = isinstance(value, torch.fx.GraphModule)
            attributes[target] = target = with_annotations_in_force(value) if is_a_graph else value
        if node.op.startswith("call") and node.meta.get("custom"):
            function = method(target) if node.op == "call_method" else target
            node.op, node.target = "call_function", annotated(function, dict(node.meta["custom"]))
    result = torch.fx.GraphModule(attributes, copy.deepcopy(graph))
    for name, value in attributes.items():
        torch.fx.graph_module._assign_attr(value, result, name)
    return result


def flex_backward_on_a_cpu() -> Any:
    """Torch refuses it, though only Inductor lacks the kernel."""
    from torch.nn.attention import flex_attention

    return mock.patch.object(flex_attention, "_validate_device", lambda query, key, value: None)


def join_as_rank(rank: int, count: int, folder: str) -> None:
    os.environ.update(GLOO_SOCKET_IFNAME="lo", RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(count))
    store = torch.distributed.FileStore(os.path.join(folder, "store"), count)
    torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=count)


def fork_into_ranks(count: int) -> None:
    """Each child goes on with the script. This process ends them all as soon as one fails."""
    if torch.distributed.is_initialized():
        return
    folder, children = tempfile.mkdtemp(), []
    for rank in range(count):
        children.append(os.fork())
        if children[-1] == 0:
            return join_as_rank(rank, count, folder)
    status = 0
    while children and not status:
        child, status = os.wait()
        children.remove(child)
    for child in children:
        os.kill(child, 9)
    raise SystemExit(bool(status))


def keep_gradients_as_given(inputs: Any) -> Any:
    """Those of written inputs. `retain_grad` would follow the new value, which a compiled call only copies in."""

    def keep(reference: weakref.ref[torch.Tensor], version: int, gradient: torch.Tensor) -> None:
        if (tensor := reference()) is not None and tensor._version != version:
            tensor.grad = gradient

    for each in tensors_in(inputs):
        if not each.is_leaf:
            each.register_hook(functools.partial(keep, weakref.ref(each), each._version))
    return inputs


def keeping_gradients_as_given(draw_inputs: MakeInputs) -> MakeInputs:
    return lambda: keep_gradients_as_given(draw_inputs())
