"""The probe for findings about marks, which `marks` and `placement` share."""

import ast
from collections.abc import Collection
from typing import Any

import torch

from harness.core.graphs import Marks
from harness.core.recipe import Probe
from harness.core.settings import COMPILE_KEY
from harness.repro.regions import annotations_of, calls_in
from harness.repro.running import CompiledWith, Compiler
from harness.run.marks import canonical
from harness.run.observation import Observation


def show(marks: Marks) -> str:
    if not marks:
        return "no marks"
    return "{" + ", ".join(f"{key!r}: {value}" for key, value in sorted(marks.items())) + "}"


def probe_for_marks(observed: Observation, op: str | None, marks: Marks, other_keys: Collection[str]) -> Probe:
    """It asks for one more node of this op, or of any, with these marks than the graphs have now."""
    keys = sorted({COMPILE_KEY, *marks, *other_keys})
    nodes = [each for graph in observed.graphs for each in graph.ops if each.kind in ("tensor", "item", "size")]
    alike = [each for each in nodes if op in (None, each.target) and _only(keys, each.marks) == marks]
    options: dict[str, Any] = {"op": op, "keys": keys, "at_least": len(alike) + 1}
    if calls := max((graph.call for graph in observed.graphs), default=0):
        options["calls"] = calls + 1
    literals = {key: _literal(text) for key, text in marks.items()}
    if Ellipsis in literals.values():
        return Probe.of(assert_annotated, annotations=marks, as_text=canonical, **options)
    return Probe.of(assert_annotated, annotations=literals, **options)


def _only(keys: Collection[str], marks: Marks) -> Marks:
    return {key: marks[key] for key in keys if key in marks}


def _literal(text: str) -> object:
    """An ellipsis if the text is no literal, or could have come from several."""
    try:
        return ... if "[" in text or ("{" in text and ":" not in text and text != "{}") else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return ...


def assert_annotated(
    compiled_with: CompiledWith,
    the_pass: Compiler,
    op: str | None,
    annotations: dict[str, Any],
    keys: list[str],
    at_least: int,
    calls: int = 1,
    as_text: Any = None,
) -> None:
    found = []

    def recording_pass(gm: torch.fx.GraphModule, example_inputs: Any) -> Any:
        for node in calls_in(gm):
            if op in (None, getattr(node.target, "__name__", "").partition(".")[0]):
                own = {key: value for key, value in annotations_of(node).items() if key in keys}
                found.append({key: as_text(own[key]) for key in own} if as_text else own)
        return the_pass(gm, example_inputs)

    compiled = compiled_with(recording_pass)
    for seed in range(calls):
        compiled(seed)
    assert found.count(annotations) >= at_least, f"expected {at_least} with {annotations}, got {found}"
