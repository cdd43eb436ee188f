"""What differs between the verdicts of two versions of torch on one case."""

from dataclasses import dataclass

from harness.core.findings import Finding, Verdict
from harness.core.names import Depth
from harness.core.settings import Job
from harness.core.traits import Trait


@dataclass(frozen=True)
class Compared:
    name: str
    job: Job
    old: Verdict
    new: Verdict

    @property
    def broke(self) -> list[Finding]:
        return _only_in(self.new, self.old)

    @property
    def fixed(self) -> list[Finding]:
        return [each for each in _only_in(self.old, self.new) if each not in self.hidden]

    @property
    def hidden(self) -> list[Finding]:
        """Those that no longer show only because the new torch does not get as far as they are."""
        gone = _only_in(self.old, self.new)
        if not self.new.graphs or any(each.check == "runs" for each in self.broke):
            return gone
        if self.new.count():
            return []
        return [each for each in gone if self.old.count() or each.depth > Depth.TRACE]

    @property
    def moved(self) -> bool:
        return _regions(self.old) != _regions(self.new)


def _only_in(ours: Verdict, theirs: Verdict) -> list[Finding]:
    def key(finding: Finding) -> tuple[object, ...]:
        return finding.check, finding.kind, finding.stage, Trait.BACKWARD in finding.traits

    shared = set(map(key, theirs.findings))
    return [each for each in ours.findings if key(each) not in shared]


def _regions(verdict: Verdict) -> list[tuple[str, list[str]]]:
    regions = []
    for graph in verdict.graphs:
        for number in range(len(graph.regions)):
            names = [op.target for op in graph.tensor_ops_in(number) if op.target != "detach"]
            regions.append((graph.role, sorted(names)))
    return sorted(regions)
