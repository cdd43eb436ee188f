"""Score `check` on the faults that imitate regressions in torch: python tools/score_witnesses.py [NAME...]

Each fault's witness must give a new finding with the fault, and none without. The finding's repro must fail with the
fault and pass without it.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

import harness  # noqa: E402
from harness.api import shared_sandbox  # noqa: E402
from harness.repro.script import repro_source  # noqa: E402
from tests.faults import all_faults  # noqa: E402

PACKAGE = "tests.faults"
WITNESSES = ROOT / "tests" / "faults" / "in_torch" / "witnesses"


@dataclass(frozen=True)
class Score:
    findings: list[harness.Finding]
    false_alarms: list[harness.Finding]
    repro_works: bool

    @property
    def new(self) -> list[harness.Finding]:
        return [each for each in self.findings if not each.known]


def score(name: str, depth: str) -> Score:
    witness = WITNESSES / f"{name}.py"
    report = harness.check_case(witness, compiler=f"{PACKAGE}:{name}", depth=depth)
    sound = harness.check_case(witness, compiler=f"{PACKAGE}:harmless", depth=depth)
    if not report.findings:
        return Score([], sound.findings, repro_works=False)
    source = repro_source(report.source, min(report.findings, key=lambda each: bool(each.known)), report.verdict)
    fixed = source.replace(f"import {name} as", "import harmless as")
    return Score(report.findings, sound.findings, _exit_code(source, depth) != 0 and _exit_code(fixed, depth) == 0)


def _exit_code(source: str, depth: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "repro.py").write_text(source, encoding="utf-8")
        ((code, _),) = shared_sandbox().run("tests.scripts:run", f"{folder}/repro.py", warm_for=depth)
    return code


def main() -> int:
    faults = {name: each.depth for name, each in all_faults().items() if not each.is_in_the_pass}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every fault")
    names = parser.parse_args().names or list(faults)
    for name in set(names) - set(faults):
        parser.error(f"no fault is named {name}")
    scores = []
    for name in names:
        scores.append(result := score(name, faults[name]))
        words = [f"{each.check}/{each.kind} ({each.known or each.stage})" for each in result.findings[:2]]
        words += [f"FALSE ALARM {each.check}/{each.kind}" for each in result.false_alarms]
        if result.findings and not result.repro_works:
            words.append("BAD REPRO")
        print(f"{name:40} {'found' if result.new else 'MISSED':6} {', '.join(words)}", flush=True)
    print(f"found as new: {sum(bool(each.new) for each in scores)} of {len(scores)}")
    print(f"false alarms: {sum(bool(each.false_alarms) for each in scores)}")
    print(f"repros that work: {sum(each.repro_works for each in scores)}")
    return int(not all(each.new and each.repro_works and not each.false_alarms for each in scores))


if __name__ == "__main__":
    sys.exit(main())
