"""A graph as SVG, laid out by Graphviz: regions are boxes, and the ops that a finding names are red."""

import contextlib
import importlib.util
import os
import re
from collections.abc import Collection, Iterator

from harness.core.graphs import Graph
from harness.report.printout import marks_text

MOST_OPS = 600  # beyond this the layout takes long and nobody can read it


def draw(graph: Graph, misplaced: Collection[int] = ()) -> str | None:
    """None if it is too large, or there is no Graphviz."""
    if not importlib.util.find_spec("pygraphviz"):
        return None
    import pygraphviz

    read = {index for op in graph.ops for index in op.inputs}
    ops = [op for op in graph.ops if op.kind not in ("input", "constant") or op.index in read]
    if len(ops) > MOST_OPS:
        return None
    drawing = pygraphviz.AGraph(directed=True, bgcolor="transparent", ranksep=0.26, nodesep=0.18, fontname="Helvetica")
    drawing.node_attr.update(shape="box", style="rounded,filled", fontname="Helvetica", fontsize=11, height=0.28)
    drawing.edge_attr.update(color="#7b8494", arrowsize=0.6)
    for op in ops:
        colours = ("#dbe9ff", "#3b6fc4") if op.request else ("#ffffff", "#7b8494")
        if op.kind in ("input", "output", "constant"):
            colours = ("#eceef2", "#eceef2")
        if op.index in misplaced:
            colours = ("#ffd9d6", "#c9281b")
        label = op.type or op.name if op.kind == "input" else op.target
        tooltip = " · ".join(filter(None, (op.name, op.type, op.line, op.module, marks_text(op))))
        drawing.add_node(op.index, label=_plain(label), tooltip=_plain(tooltip), fillcolor=colours[0], color=colours[1])
    drawing.add_edges_from((source, op.index) for op in ops for source in op.inputs)
    frames = {"": drawing}
    for body in dict.fromkeys(op.body for op in ops if op.body):
        members = [op.index for op in ops if op.body == body]
        style = {"label": _plain(body), "style": "dashed", "color": "#7b8494", "fontsize": 10}
        frames[body] = drawing.add_subgraph(members, name=f"cluster_body{len(frames)}", **style)
    for at, number in enumerate(graph.regions_in_order()):
        if members := [index for index in graph.regions[number].ops if drawing.has_node(index)]:
            style = {"style": "rounded,filled", "fillcolor": "#f2f7ff", "color": "#3b6fc4", "fontcolor": "#3b6fc4"}
            frame = frames[graph.ops[members[0]].body]
            frame.add_subgraph(members, name=f"cluster_{at}", label=f"region {at}", labeljust="l", fontsize=10, **style)
    with _quiet():
        svg = drawing.draw(format="svg", prog="dot").decode()
    # Several drawings share a page, so their ids must go. So must the namespaces' addresses.
    return re.sub(
        r' (id|xmlns(:xlink)?)="[^"<>]*"(?=[^<>]*>)|<!--.*?-->', "", svg[svg.index("<svg") :], flags=re.DOTALL
    )


def _plain(text: str) -> str:
    """Graphviz reads a backslash as an escape, an ampersand as an entity, and <...> as markup."""
    printable = "".join(each if each.isprintable() else " " for each in text)
    return printable.replace("\\", "\\\\").replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Fontconfig writes warnings about the system's own files straight to the descriptor."""
    saved, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(nowhere)
