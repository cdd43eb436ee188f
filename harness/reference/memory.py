"""Keeping regions apart where merging them would raise peak memory, as it would for the chunks of a loss."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

from torch.fx import Node

from harness.reference import internals

SLACK_BYTES = 64 * 1024


class Memory:
    """When each storage that an op makes lives, with the nodes in their original order."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._position = {node: at for at, node in enumerate(nodes)}
        self._sizes: dict[int, int] = {}
        self._touched_by: dict[int, list[Node]] = defaultdict(list)
        self._touches: dict[Node, set[int]] = {}
        made = {node: internals.storage_sizes(node) for node in nodes}
        for node in nodes:
            self._touches[node] = {storage for each in (node, *node.all_input_nodes) for storage in made[each]}
            for storage, size in made[node].items():
                self._sizes.setdefault(storage, size if node.op.startswith("call") else 0)
            for storage in self._touches[node]:
                self._touched_by[storage].append(node)
        changes = [0] * (len(nodes) + 1)
        for storage, size in self._sizes.items():
            changes[self._position[self._touched_by[storage][0]]] += size
            changes[self._position[self._touched_by[storage][-1]] + 1] -= size
        self._live = list(itertools.accumulate(changes))
        self._limit = max(self._live) + SLACK_BYTES
        self._total = sum(self._sizes.values())

    def allows(self, region: list[Node], node: Node) -> bool:
        """A region holds its inputs and outputs all at once. Those that would be freed by now come on top."""
        if self._total <= self._limit:
            return True
        members, now = set(region), self._position[node]
        held = 0
        for storage in {storage for each in region for storage in self._touches[each]}:
            users = self._touched_by[storage]
            if self._position[users[-1]] < now and not members.issuperset(users):
                held += self._sizes[storage]
        return self._live[now] + held <= self._limit
