"""An op that survives a pipeline's pass keeps its annotations. A copy or a replacement has those of its original."""

from collections.abc import Iterator
from typing import Any

import torch

from harness.checks import Outcome, rule
from harness.core.findings import Finding
from harness.core.graphs import Marks, Op
from harness.core.names import Depth, Part
from harness.core.recipe import Probe
from harness.core.settings import COMPILE_KEY
from harness.core.text import op_at
from harness.oracle.annotations import show
from harness.oracle.compare import one_of_each
from harness.oracle.lineage import originals_in
from harness.repro.regions import annotations_of
from harness.repro.running import CompiledWith, Compiler
from harness.run.marks import canonical
from harness.run.observation import Observation

KINDS = {
    "survivor": "A graph pass drops or changes a node's annotations",
    "copy": "A node that a graph pass makes lacks the annotations of the node that it stands for",
}


@rule(KINDS, rank=15, parts=[Part.A_PASS])
def check(observed: Observation) -> Iterator[Outcome]:
    rewrite = observed.rewrites[-1]
    findings = []
    for number, (graph, originals) in enumerate(zip(rewrite.graphs, originals_in(rewrite))):
        if graph is rewrite.graphs_before[number]:
            continue  # the pass raised
        for op in graph.ops:
            wanted = [each.marks for each in originals[op.index]]
            if op.kind == "tensor" and wanted and all(_lost(marks, op.marks) for marks in wanted):
                findings.append(_finding(number, graph.call, op, originals[op.index][-1]))
    yield from one_of_each(findings)


def _lost(before: Marks, after: Marks) -> list[str]:
    return [key for key in before if key not in after or not _is_kept(key, before[key], after[key])]


def _is_kept(key: str, before: str, after: str) -> bool:
    """A pass may mark an op anew, as with other configs, and may add to a list."""
    return before == after or key == COMPILE_KEY or (before[0] == "[" and after.startswith(before[:-1]))


def _finding(number: int, call: int, op: Op, original: Op) -> Finding:
    kind, what = "survivor", op_at(op.target, original.line)
    if op.was is None:
        kind, what = "copy", f"The new `{op.target}`, which stands for {op_at(original.target, original.line)},"
    key = _lost(original.marks, op.marks)[0]
    finding = Finding("kept", kind, Depth.PARTITION, f"{what} loses {key!r}.", show(original.marks), show(op.marks))
    finding.line = original.line
    place = {"graph": number, "body": op.body, "name": op.name, "calls": call + 1}
    finding.probe = Probe.of(assert_kept, number > 0, key=key, value=original.marks[key], as_text=canonical, **place)
    return finding


def assert_kept(
    compiled_with: CompiledWith,
    the_pass: Compiler,
    graph: int,
    body: str,
    name: str,
    key: str,
    value: str,
    as_text: Any,
    calls: int,
) -> None:
    results = []

    def recording_pass(gm: torch.fx.GraphModule, example_inputs: Any) -> Any:
        results.append(the_pass(gm, example_inputs))
        return results[-1]

    compiled = compiled_with(recording_pass)
    for seed in range(calls):
        compiled(seed)
    for node in results[graph].get_submodule(body).graph.nodes:
        if node.name == name:
            got = annotations_of(node)
            assert as_text(got.get(key)) == value, f"expected {name} to have {key}={value}, got {got}"
