"""Grouping nodes into as few regions as their dependencies allow, in one sweep.

A node joins the latest region of its label that it can reach only directly. It starts a new region only if
every such region reaches it through something else, so no two regions are left that could be merged.
Sets of regions are the bits of an int.
"""

import heapq
import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field

from torch.fx import Node


@dataclass(eq=False)
class Region:
    label: Hashable
    nodes: list[Node] = field(default_factory=list)
    above: int = 0  # the regions that must run before it


def partition(
    before: dict[Node, list[Node]],
    label_of: Callable[[Node], Hashable | None],
    block_of: Callable[[Node], Hashable | None],
    may_join: Callable[[list[Node], Node], bool] = lambda region, node: True,
) -> list[Region]:
    """Nodes without a label stay outside. Nodes of two blocks share no region; one without a block joins any.

    `may_join` is asked about a region that the node reads nothing from.
    """
    regions: list[Region] = []
    home: dict[Node, int] = {}
    nearest: dict[Node, int] = {}  # for a node outside, the first regions on the paths above it
    of_label: dict[Hashable, int] = defaultdict(int)
    of_block: dict[Hashable, int] = defaultdict(int)
    has_followers = 0

    def with_ancestors(members: int) -> tuple[int, int]:
        """The members that are above no later member, and all that is above any."""
        kept = above = 0
        while members:
            latest = members.bit_length() - 1
            kept |= 1 << latest
            above |= regions[latest].above
            members &= ~(above | kept)
        return kept, above

    for node, sources in before.items():
        if node.target is operator.getitem and (whole := node.all_input_nodes[0]) in before and _is_tuple(whole):
            # An item stays with its tuple, whatever its own mark.
            if whole in home:
                home[node] = home[whole]
                regions[home[node]].nodes.append(node)
            else:
                nearest[node] = nearest[whole]
            continue
        direct = through_outside = 0
        for source in sources:
            if source in home:
                direct |= 1 << home[source]
            else:
                through_outside |= nearest[source]
        label, block = label_of(node), block_of(node)
        kept, above = with_ancestors(direct | through_outside)
        if label is None:
            nearest[node] = kept
            continue
        free = of_label[label] & ~(above | through_outside)
        if block is not None:
            free &= of_block[block] | of_block[None]
        while free and not direct >> (last := free.bit_length() - 1) & 1 and not may_join(regions[last].nodes, node):
            free ^= 1 << last
        if not free:
            free = 1 << len(regions)
            regions.append(Region(label))
            of_label[label] |= free
            of_block[None] |= free
        home[node] = number = free.bit_length() - 1
        regions[number].nodes.append(node)
        if block is not None:
            of_block[None] &= ~(1 << number)
            of_block[block] |= 1 << number
        ancestors = (kept | above) & ~(1 << number)
        if ancestors & ~regions[number].above:
            regions[number].above |= ancestors
            for other in regions if has_followers >> number & 1 else ():
                if other.above >> number & 1:
                    other.above |= ancestors
            has_followers |= ancestors
    return regions


def _is_tuple(node: Node) -> bool:
    return isinstance(node.meta.get("val", node.meta.get("example_value", ())), tuple | list)


def in_running_order(before: dict[Node, list[Node]], regions: list[Region]) -> Iterator[Region | Node]:
    """As near to the original order as the regions allow, which keeps values short-lived."""
    unit_of: dict[Node, Region | Node] = {node: region for region in regions for node in region.nodes}
    position: dict[Region | Node, int] = {}
    waiting: dict[Region | Node, set[Region | Node]] = defaultdict(set)
    for at, (node, sources) in enumerate(before.items()):
        unit = unit_of.setdefault(node, node)
        position[unit] = at
        waiting[unit].update(unit_of[each] for each in sources if unit_of[each] is not unit)
    users: dict[Region | Node, list[Region | Node]] = defaultdict(list)
    for unit, sources_left in waiting.items():
        for source in sources_left:
            users[source].append(unit)
    ready = sorted((position[unit], unit) for unit in position if not waiting[unit])
    while ready:
        _, unit = heapq.heappop(ready)
        yield unit
        for user in users[unit]:
            waiting[user].remove(unit)
            if not waiting[user]:
                heapq.heappush(ready, (position[user], user))
