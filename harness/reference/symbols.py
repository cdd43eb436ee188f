"""Giving a region the size symbols that it needs.

Inductor reads a symbol off an input only where a size is that very symbol. From `u0 + u1` it learns neither.
To compute a float from a symbol, it needs the symbol as an input of its own.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import Graph, Node

from harness.reference import internals


class SymbolSources:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._sources: dict[Any, tuple[Node, int | None]] = {}  # the node, and which of its sizes

    def offer(self, node: Node) -> None:
        for symbol, dim in _bare_symbols(node):
            if symbol not in self._sources or (dim is None and self._sources[symbol][1] is not None):
                self._sources[symbol] = node, dim

    def missing_for(self, arguments: list[Node]) -> list[Node]:
        if not self._sources:
            return []
        given = {symbol for node in arguments for symbol, dim in _bare_symbols(node) if dim is None}
        missing = sorted(_symbols_in(arguments) - given, key=str)
        return [self._fetch(symbol) for symbol in missing if symbol in self._sources]

    def hidden_in(self, members: list[Node], outputs: list[Node]) -> list[Node]:
        """The members that a region must return too, or symbols in its outputs' sizes would have no source."""
        hidden = {symbol for symbol in _symbols_in(outputs) if symbol not in self._sources}
        hidden -= {symbol for node in outputs for symbol, _ in _bare_symbols(node)}
        makers: dict[Any, Node] = {}
        for node in members if hidden else ():
            for symbol, dim in _bare_symbols(node):
                if symbol in hidden and (symbol not in makers or dim is None):
                    makers[symbol] = node
        return list(dict.fromkeys(makers.values()))

    def _fetch(self, symbol: Any) -> Node:
        node, dim = self._sources[symbol]
        if dim is None:
            return node
        with self.graph.inserting_after(node):  # so that the tensor need not stay alive for it
            size = self.graph.call_function(torch.ops.aten.sym_size.int, (node, dim))
        size.meta["val"] = node.meta["val"].shape[dim]
        self._sources[symbol] = size, None
        return size


def _symbols_in(nodes: list[Node]) -> set[Any]:
    return {symbol for node in nodes for size in _sizes(node) for symbol in size.node.expr.free_symbols}


def _sizes(node: Node) -> Iterator[Any]:
    for value in internals.values_in(node):
        strided = isinstance(value, torch.Tensor) and value.layout == torch.strided
        numbers = (*value.shape, *value.stride(), value.storage_offset()) if strided else (value,)
        yield from (each for each in numbers if isinstance(each, torch.SymInt | torch.SymFloat | torch.SymBool))


def _bare_symbols(node: Node) -> Iterator[tuple[Any, int | None]]:
    value = node.meta.get("val")
    sizes: Any = enumerate(value.shape) if isinstance(value, torch.Tensor) else [(None, value)]
    for dim, size in sizes:
        if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol:
            yield size.node.expr, dim
