"""Which ops and modules are in a region, as `Report.expect` asks."""

import fnmatch
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from harness.core.findings import Verdict
from harness.core.text import op_at


@dataclass(frozen=True)
class Placed:
    """An op that ran."""

    name: str
    module: str
    line: str
    compiled: bool
    sums_gradients: bool = False


def unmet(verdict: Verdict, keyword: str, pattern: str) -> Iterator[str]:
    """For `compiled`, `fully_compiled` or `not_compiled`: what is wrong with each op or module that matches."""
    matched = _matching(list(_placed(verdict)), pattern)
    if not matched:
        yield f"no op or module is named {pattern!r}"
    for name, ops in matched.items():
        outside = [op for op in ops if not (op.compiled or op.sums_gradients)]
        some_inside = any(op.compiled for op in ops)
        if keyword == "not_compiled":
            if some_inside:
                yield f"expected {name!r} in no region"
        elif not some_inside:
            yield f"expected {name!r} in a region"
        elif keyword == "fully_compiled" and outside:
            more = f" and {len(outside) - 1} more" if len(outside) > 1 else ""
            yield f"expected all of {name!r} in regions, seen {op_at(outside[0].name, outside[0].line)}{more} outside"


def _placed(verdict: Verdict) -> Iterator[Placed]:
    for graph in verdict.graphs:
        compiled = graph.compiled_ops()
        for op in graph.ops:
            if op.kind == "tensor":
                yield Placed(op.target, op.module, op.line, op.index in compiled, op.sums_gradients)
    for each in verdict.untraced:
        yield Placed(each.name, each.module, each.line, compiled=False)


def _matching(ops: list[Placed], pattern: str) -> dict[str, list[Placed]]:
    matched = defaultdict(list)
    for op in ops:
        parts = op.module.split(".") if op.module else []
        names = {".".join(parts[:count]) for count in range(1, len(parts) + 1)}
        names = {name for name in names if name == pattern or _matches(name.split("."), pattern.split("."))}
        if fnmatch.fnmatchcase(op.name, pattern):
            names.add(op.name)
        for name in sorted(names):
            matched[name].append(op)
    return matched


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """As for `scope`: `*` stays within one part of a name, and `**` is any number of parts."""
    if not pattern or not parts:
        return not parts and not pattern
    if pattern[0] == "**":
        return any(_matches(parts[skip:], pattern[1:]) for skip in range(len(parts) + 1))
    return fnmatch.fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
