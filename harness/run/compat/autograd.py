"""Autograd's nodes and checkpointing."""

import contextlib
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, Generic, TypeVar
from unittest import mock

import torch
import torch.utils.checkpoint

SUM_OF_GRADIENTS = "sum of gradients"
# Autograd makes these formulas for writes through views. No one op owns them.
OF_A_WRITTEN_VIEW = ("CopySlices", "AsStridedBackward0")
Owner = TypeVar("Owner")


class Engine(Generic[Owner]):
    """Which of autograd's nodes is running."""

    def __init__(self) -> None:
        self.is_running = False
        self.node: Any = None  # None between two nodes
        self.owners: dict[int, Owner] = {}  # what made each node, by its number

    @property
    def formula(self) -> str:
        return self.node.name().rpartition("::")[2] if self.node else SUM_OF_GRADIENTS

    @property
    def owner(self) -> Owner | None:
        return self.owners.get(autograd_number(self.node))

    @contextlib.contextmanager
    def following(self, outputs: list[torch.Tensor]) -> Iterator[None]:
        before = self.is_running, self.node
        self.is_running, self.node = True, None
        with contextlib.ExitStack() as stack:
            for node in nodes_behind(outputs):
                stack.enter_context(node.register_prehook(lambda _, node=node: setattr(self, "node", node)))
                stack.enter_context(node.register_hook(lambda *_: setattr(self, "node", None)))
            yield
        self.is_running, self.node = before

    @staticmethod
    def starts_at(frame: FrameType) -> bool:
        """Whether the frame is that of `around_each_backward`."""
        return frame.f_code.co_name == "run_within" and frame.f_code.co_filename == __file__


def last_autograd_number() -> int:
    return torch.autograd._get_sequence_nr() - 1


def autograd_number(node: Any) -> int:
    return node._sequence_nr()


def nodes_behind(tensors: list[torch.Tensor]) -> set[Any]:
    nodes = {each.grad_fn for each in tensors if each.grad_fn}
    pending: list[Any] = list(nodes)
    while pending:
        following = {each for each, _ in pending.pop().next_functions if each} - nodes
        nodes |= following
        pending += following
    return nodes


@contextlib.contextmanager
def around_each_backward(context: Callable[[list[torch.Tensor], bool], Any]) -> Iterator[None]:
    """`context` gets the tensors that `backward` or `grad` starts from, and whether their graph is retained."""
    run = torch.autograd._engine_run_backward

    def run_within(outputs: Any, tangents: Any, retain_graph: bool, *args: Any, **kwargs: Any) -> Any:
        with context(list(filter(torch.is_tensor, outputs)), retain_graph):
            return run(outputs, tangents, retain_graph, *args, **kwargs)

    with (
        mock.patch.object(torch.autograd, "_engine_run_backward", run_within),
        mock.patch.object(torch.autograd.graph, "_engine_run_backward", run_within),  # which tracers wrap
    ):
        yield


def around_each_custom_function(context: Callable[[], Any]) -> Any:
    """`context` is entered before the function's autograd node is made."""
    theirs = vars(torch.autograd.Function)["apply"]

    def apply(function: type, *args: Any, **kwargs: Any) -> Any:
        with context():
            return theirs.__get__(None, function)(*args, **kwargs)

    return mock.patch.object(torch.autograd.Function, "apply", classmethod(apply))


def saves_tensors(node: Any) -> bool:
    """Such a node can run only once."""
    return any(name.startswith("_raw_saved_") for name in dir(node))


def running_backward() -> int:
    return torch._C._current_graph_task_id()


def is_in_a_backward() -> bool:
    return running_backward() != -1


def checkpoint_role(frame: FrameType) -> str | None:
    """Whether a frame of torch's runs a checkpointed block, recomputes one, or applies a policy to an op."""
    if frame.f_code.co_filename != torch.utils.checkpoint.__file__:
        return None
    roles = {
        "recompute_fn": "recompute",
        "backward": "recompute",
        "checkpoint": "block",
        "__torch_dispatch__": "policy",
    }
    return roles.get(frame.f_code.co_name)


def around_each_policy(context: Callable[[], Any]) -> Any:
    """`context` is entered for each op in a selective checkpoint. It gives a list, which gets the policy's answer."""
    mode: Any = torch.utils.checkpoint._CachingTorchDispatchMode
    dispatch = mode.__torch_dispatch__

    def dispatch_within(caching: Any, *args: Any, **kwargs: Any) -> Any:
        policy = caching.policy_fn

        def noted_policy(*args: Any, **kwargs: Any) -> Any:
            answers.append(policy(*args, **kwargs))
            return answers[-1]

        with context() as answers, mock.patch.object(caching, "policy_fn", noted_policy):
            return dispatch(caching, *args, **kwargs)

    return mock.patch.object(mode, "__torch_dispatch__", dispatch_within)


@contextlib.contextmanager
def without_autocast_cache() -> Iterator[None]:
    """As in tracing, a weight is then cast again for each op that reads it."""
    before = torch.is_autocast_cache_enabled()
    torch.set_autocast_cache_enabled(False)
    try:
        yield
    finally:
        torch.set_autocast_cache_enabled(before)
