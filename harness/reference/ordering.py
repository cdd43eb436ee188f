"""What must run before what: data edges, and the edges that effects need."""

from collections import defaultdict

from torch.fx import GraphModule, Node

from harness.reference import internals


def predecessors(gm: GraphModule) -> dict[Node, list[Node]]:
    """Linear in the graph's size. Constants are left out, because each reader can fetch its own."""
    nodes = [node for node in gm.graph.nodes if node.op not in ("placeholder", "get_attr", "output")]
    before: dict[Node, list[Node]] = {}
    for node in nodes:
        before[node] = [each for each in node.all_input_nodes if each.op not in ("placeholder", "get_attr")]
    writes = {node: targets for node in nodes if (targets := internals.written_by(node))}
    last_write: dict[int, Node] = {}
    reads_since: dict[int, list[Node]] = defaultdict(list)
    last_ordered: list[Node] = []
    last_switch: list[Node] = []
    since_switch: list[Node] = []
    for node in nodes:
        before[node] += last_switch
        if internals.switches_a_mode(node):
            before[node] += since_switch
            last_switch, since_switch = [node], []
        else:
            since_switch.append(node)
        if _is_ordered(gm, node):
            before[node] += last_ordered
            last_ordered = [node]
        if not writes:
            continue
        written = {storage for each in writes.get(node, ()) for storage in internals.storages(each)}
        for storage in {storage for each in node.all_input_nodes for storage in internals.storages(each)}:
            before[node] += [last_write[storage]] if storage in last_write else []
            if storage in written:
                before[node] += reads_since.pop(storage, [])
                last_write[storage] = node
            else:
                reads_since[storage].append(node)
    return before


def _is_ordered(gm: GraphModule, node: Node) -> bool:
    bodies = [internals.attribute(gm, each.target) for each in node.all_input_nodes if each.op == "get_attr"]
    return internals.is_ordered(node) or any(
        _is_ordered(body, inner) for body in bodies if isinstance(body, GraphModule) for inner in body.graph.nodes
    )
