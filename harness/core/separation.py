"""Why two regions of a graph cannot be one."""

from collections import defaultdict

from harness.core.graphs import Graph, Op, Request

WORTH_FREEING = 64 * 1024  # bytes


class Separation:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.members = [[graph.ops[index] for index in region.ops] for region in graph.regions]
        self.requests = [requests_of(ops) for ops in self.members]
        self._blocks = [{op.block for op in ops} - {None} for ops in self.members]
        self._home = graph.region_of()
        data = [(source, op.index) for op in graph.ops for source in op.inputs if graph.ops[source].kind != "constant"]
        self._by_data = self._detours(data)
        barriers = self._barriers()
        self._by_effects = self._detours(data + barriers) if barriers else self._by_data

    def reason(self, first: int, second: int) -> str | None:
        """None if the two regions could be merged."""
        if not (self.requests[first] and self.requests[second]):
            return "no marked op"
        one, other = self.requests[first][0], self.requests[second][0]
        if self.members[first][0].body != self.members[second][0].body:
            return "different bodies of higher-order ops"
        if one.region_id != other.region_id:
            return "another id"
        if self.requests[first] != self.requests[second] or len(self.requests[first]) > 1:
            return "other configs"
        for detours, reason in ((self._by_data, "a path between them"), (self._by_effects, "the order of effects")):
            if detours[second] >> first & 1 or detours[first] >> second & 1:
                return reason
        if len(self._blocks[first] | self._blocks[second]) > 1:
            return "different checkpointed blocks"
        read = (self.graph.ops[index] for op in self.members[first] + self.members[second] for index in op.inputs)
        if any(op.kind == "item" and op.was is not None and not op.request and op.index in self._home for op in read):
            return "a `getitem` that a pass has left unmarked"
        if max(self._freed_before(first, second), self._freed_before(second, first)) >= WORTH_FREEING:
            return "memory that is freed between them"
        return None

    def _freed_before(self, first: int, second: int) -> int:
        """The bytes that one region reads or makes, and that nothing needs by the time that the other starts."""
        start = min(op.index for op in self.members[second] if op.kind != "constant")
        touched = {index for op in self.members[first] if op.index < start for index in (op.index, *op.inputs)}
        needed = {index for op in self.graph.ops[start:] for index in op.inputs}
        return sum(self.graph.ops[index].nbytes for index in touched - needed if self.graph.ops[index].kind != "input")

    def candidates(self) -> list[tuple[int, int]]:
        """The pairs with the same request that no path keeps apart."""
        alike: dict[tuple[Request, ...], int] = defaultdict(int)
        pairs = []
        for second, requests in enumerate(self.requests):
            free = alike[tuple(requests)] & ~self._by_effects[second]
            while free:
                first = free.bit_length() - 1
                free ^= 1 << first
                pairs.append((first, second))
            alike[tuple(requests)] |= 1 << second
        return pairs

    def between(self, first: int, second: int) -> Op | None:
        """An op outside both regions on a path from the first to the second."""
        reached, inside = set(self.graph.regions[first].ops), set(self.graph.regions[second].ops)
        outside: dict[int, Op] = {}
        for op in self.graph.ops[min(reached, default=0) : max(inside, default=0) + 1]:
            through = next((outside[source] for source in op.inputs if source in outside), None)
            if op.index in inside:
                if through:
                    return through
            elif op.index not in reached and (through or reached.intersection(op.inputs)):
                outside[op.index] = through or op
        return None

    def _barriers(self) -> list[tuple[int, int]]:
        """A pass may keep every op on its side of every effect."""
        edges: list[tuple[int, int]] = []
        barrier: dict[str, int] = {}
        since: dict[str, list[int]] = defaultdict(list)
        has_effects = {op.body.partition(".")[0] for op in self.graph.ops if op.effect}
        for op in self.graph.ops:
            if op.kind in ("input", "constant", "output"):
                continue
            if op.body in barrier:
                edges.append((barrier[op.body], op.index))
            if op.effect or any(self.graph.ops[source].target in has_effects for source in op.inputs):
                edges += [(earlier, op.index) for earlier in since.pop(op.body, [])]
                barrier[op.body] = op.index
            else:
                since[op.body].append(op.index)
        return edges

    def _detours(self, edges: list[tuple[int, int]]) -> list[int]:
        """For each region, a bit for each region that reaches it through something else."""
        count = len(self.graph.regions)
        sources: dict[int, set[int]] = defaultdict(set)
        for edge in sorted(edges, key=lambda edge: edge[1]):
            source, user = (self._home.get(index, count + index) for index in edge)
            if source != user:
                sources[user].add(source)
        # Sweeping in the order in which units are complete settles an acyclic graph at once, or nearly.
        order = sorted(sources, key=lambda unit: max(self.graph.regions[unit].ops) if unit < count else unit - count)
        above: dict[int, int] = defaultdict(int)
        detours = [0] * count
        changed = True
        while changed:
            changed = False
            for unit in order:
                indirect = direct = 0
                for source in sources[unit]:
                    indirect |= above[source]
                    direct |= 1 << source if source < count else 0
                changed |= above[unit] != indirect | direct
                above[unit] = indirect | direct
                if unit < count:
                    detours[unit] = indirect
        return detours


def requests_of(ops: list[Op]) -> list[Request]:
    """Ops on sizes speak only where there is no op on tensors."""
    tensors = [op for op in ops if op.kind == "tensor"]
    return list(dict.fromkeys(op.request for op in tensors or ops if op.request))
