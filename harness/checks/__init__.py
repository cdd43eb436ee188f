"""The rules. Each is a file here with one function under `@rule`, and is named by that file.

A rule reads an Observation and compiles nothing. Its file also holds its probes: the torch-only functions that a
repro of its findings is made of.
"""

import importlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from harness.core.findings import Finding, Judged, Note, Skipped
from harness.core.names import CHECKS, Depth, Part
from harness.run.observation import Observation

Outcome = Finding | Judged | Skipped | Note
Judge = Callable[[Observation], Iterable[Outcome]]


@dataclass(frozen=True)
class Rule:
    name: str
    judge: Judge
    kinds: Mapping[str, str]
    rank: int
    parts: frozenset[Part]

    def apply(self, observed: Observation) -> Iterator[Outcome]:
        if self.parts.isdisjoint(observed.parts):
            return
        for outcome in self.judge(observed):
            if isinstance(outcome, Finding):
                outcome.depth = Depth(outcome.depth)
                outcome.title = outcome.title or self.kinds[outcome.kind]
            yield outcome


_defined: dict[str, Rule] = {}


def rule(kinds: Mapping[str, str], rank: int = 100, parts: Iterable[Part] = Part) -> Callable[[Judge], Judge]:
    """`kinds` are the ways in which the rule can be broken, each with an issue's title in torch's words.

    Findings are listed by `rank`. Causes come before their consequences: a misplaced op before its wrong value.
    Under a pipeline, the rule is applied to each of these `parts` by itself.
    """

    def define(judge: Judge) -> Judge:
        name = judge.__module__.rpartition(".")[2]
        _defined[name] = Rule(name, judge, kinds, rank, frozenset(parts))
        return judge

    return define


def rules() -> list[Rule]:
    for name in CHECKS:
        importlib.import_module(f"{__name__}.{name}")
    return sorted(_defined.values(), key=lambda each: (each.rank, each.name))
