"""Ways to spoil one op of a traced step, and that step in float64. None of it uses the oracle."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Interpreter, Node
from torch.utils._pytree import tree_map, tree_map_only

aten = torch.ops.aten
_ALIKE = [
    [aten.sin.default, aten.cos.default, aten.tanh.default, aten.sigmoid.default, aten.erf.default, aten.atan.default],
    [aten.relu.default, aten.abs.default, aten.neg.default, aten.silu.default, aten.gelu.default],
    [aten.exp.default, aten.exp2.default, aten.expm1.default],
    [aten.log.default, aten.log1p.default, aten.sqrt.default, aten.rsqrt.default, aten.reciprocal.default],
    [aten.floor.default, aten.ceil.default, aten.round.default, aten.trunc.default],
    [aten.add.Tensor, aten.sub.Tensor],
    [aten.mul.Tensor, aten.div.Tensor],
    [aten.maximum.default, aten.minimum.default],
    [aten.amax.default, aten.amin.default],
    [aten.argmax.default, aten.argmin.default],
    [aten.sum.dim_IntList, aten.mean.dim],
    [aten._softmax.default, aten._log_softmax.default],
]
_SWAPS = {op: [other for other in group if other is not op] for group in _ALIKE for op in group}


def _scaled(result: torch.Tensor, place: int) -> None:
    result.mul_(1.05)


def _negated(result: torch.Tensor, place: int) -> None:
    result.neg_()


def _shifted(result: torch.Tensor, place: int) -> None:
    """An index is off by one: that which the op gives, or that by which it stores its elements."""
    result.copy_(result.roll(1, -1) if result.is_floating_point() else (result - 1).clamp(min=0))


def _one_changed(result: torch.Tensor, place: int) -> None:
    index = torch.unravel_index(torch.tensor(place % result.numel()), result.shape)
    result[index] += result.abs().nan_to_num(0, 0, 0).median()


_EDITS: dict[str, Callable[[torch.Tensor, int], None]] = {
    "scale": _scaled,
    "sign": _negated,
    "shift": _shifted,
    "element": _one_changed,
}
KINDS = ("swap", *_EDITS)


@dataclass(frozen=True)
class Spoil:
    kind: str
    node: Node
    number: int  # chooses the other op, or the element

    def __str__(self) -> str:
        return f"{self.kind} of {self.node.name}"


def choose_spoil(gm: GraphModule, kind: str, source: random.Random) -> Spoil | None:
    def suits(node: Node) -> bool:
        value = node.meta.get("val")
        is_an_op = node.op == "call_function" and not getattr(node.target, "is_view", False)
        if not (is_an_op and node.users and isinstance(value, torch.Tensor) and value.numel()):
            return False
        if kind == "swap":
            return node.target in _SWAPS
        if kind == "shift":
            return value.dtype == torch.int64 or (value.is_floating_point() and value.dim() > 0)
        return value.is_floating_point()

    nodes = list(filter(suits, gm.graph.nodes))
    return Spoil(kind, source.choice(nodes), source.randrange(1 << 30)) if nodes else None


class Spoilt(Interpreter):
    def __init__(self, gm: GraphModule, spoil: Spoil) -> None:
        super().__init__(gm)
        self.spoil = spoil

    def run_node(self, node: Node) -> Any:
        if node is not self.spoil.node:
            return super().run_node(node)
        if self.spoil.kind == "swap":
            args, kwargs = self.fetch_args_kwargs_from_env(node)
            others = _SWAPS[node.target]  # type: ignore[index]
            return others[self.spoil.number % len(others)](*args, **kwargs)
        result = super().run_node(node)
        _EDITS[self.spoil.kind](result, self.spoil.number)
        return result


class InFloat64(Interpreter):
    def run_node(self, node: Node) -> Any:
        return tree_map_only(torch.Tensor, _widened, super().run_node(node))

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        return target(*tree_map(_widened, args), **tree_map(_widened, kwargs))


def _widened(value: Any) -> Any:
    if isinstance(value, torch.dtype) and value.is_floating_point:
        return torch.float64
    return value.double() if isinstance(value, torch.Tensor) and value.is_floating_point() else value


def largest_error(result: Any, exact: Any) -> float:
    if not (isinstance(result, torch.Tensor) and result.numel() and result.shape == exact.shape):
        return 0.0
    result, exact = result.double(), exact.double()
    same = (result == exact) | (result.isnan() & exact.isnan())
    return float((result - exact).abs().nan_to_num(torch.inf).masked_fill(same, 0).max())
