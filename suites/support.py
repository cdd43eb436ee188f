"""What the suites share."""

import ast
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from hypothesis import Phase, given, seed, settings

from harness.api import Report, shared_sandbox
from harness.campaign.investigate import Investigation
from harness.campaign.plan import BATCH
from harness.campaign.pool import run_batch
from harness.errors import UsageError
from harness.files import write_file
from harness.program.features import features_of
from harness.report.terminal import command_for, finding_text
from harness.settings import Flags, Job
from harness.triage import known
from harness.triage.groups import Group, symptom_of
from harness.versions import release

ROOT = Path(__file__).resolve().parents[1]
REGRESSIONS = ROOT / "suites" / "regressions"
HOP_CASES = ROOT / "suites" / "hop_meeting" / "cases"
REFERENCE = "harness.reference:compile_fx_annotated_nodes_with_inductor"
REFERENCE_PARTITIONER = "harness.reference:min_cut_partition"


def scaled(count):
    """`count` under the standard Hypothesis profile, and fewer or more under the others."""
    return max(2, count * settings.default.max_examples // 100)


def distinct(strategy, count, name):
    """Programs from Hypothesis. They are run afterwards, in batches that share a call of the C++ compiler."""
    found = {}

    class Enough(BaseException):
        pass

    @settings(max_examples=20 * count, phases=[Phase.generate], derandomize=False)
    @given(strategy)
    def collect(program):
        found.setdefault(program.source, program)
        if len(found) == count:
            raise Enough

    try:
        (seed(name)(collect) if settings.default.derandomize else collect)()
    except Enough:
        return list(found.values())
    raise AssertionError(f"Hypothesis gave only {len(found)} distinct programs of {count}")


def check_programs(programs, flags, tally):
    """Yield each program with its verdict. A finding that is not known is shrunk, and fails the test."""
    sandbox, entries = shared_sandbox(flags.device), known.everything(ROOT)
    pending = list(programs)
    while pending:
        jobs = [Job(each.source, flags) for each in pending[:BATCH]]
        for job, verdict in zip(jobs, run_batch(sandbox, jobs, entries)):
            program = pending.pop(0)
            if isinstance(verdict, UsageError):
                assert "harness itself" not in str(verdict), f"{program}\n{verdict}"
                tally["discarded"] += 1
                continue
            for finding in verdict.findings:
                if not finding.known:
                    raise AssertionError(_shrunk_failure(program, job, verdict, finding, sandbox, entries))
            through_inductor = flags.depth == "inductor"
            tally.update(f"feature {name}" for name in features_of(program))
            tally.update({f"known {each.known}" for each in verdict.findings})
            tally.update(programs=1, regions=verdict.count(), inductor=through_inductor)
            tally["inductor backward"] += through_inductor and verdict.count("backward", "step") > 0
            yield program, verdict


def _shrunk_failure(program, job, verdict, finding, sandbox, entries):
    group = Group("", symptom_of(finding), [], finding, verdict, job.source, len(program.steps()), 0, 0)
    Investigation(group, program, job, sandbox, entries).run()
    path = ROOT / "harness-out" / "failures" / f"{finding.check}_{abs(hash(group.source)):x}.py"
    write_file(path, group.source)
    again = command_for(str(path), replace(job.flags, depth=group.verdict.settings.depth))
    return "\n".join(["", group.source, finding_text(group.finding), *group.notes, f"again: {again}"])


def report_on(path, **flags):
    """A case's graphs and bare findings at partition depth, without control runs."""
    job = Job.from_file(path, Flags(**{"depth": "partition", **flags}))
    return Report(str(path), shared_sandbox().examine(job), job.source)


def written(path, name):
    """A constant of a case file, read without running it."""
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return ast.literal_eval(node.value)
    return None


def torch_release():
    return release(shared_sandbox().torch_version)


def command(*arguments, cwd=ROOT, python=sys.executable, **options):
    words = [python, "-m", "harness", *map(str, arguments)]
    return subprocess.run(words, cwd=cwd, capture_output=True, text=True, timeout=900, check=False, **options)


def command_json(*arguments, **options):
    done = command(*arguments, "--json", **options)
    assert done.returncode in (0, 1), done.stderr
    return done.returncode, json.loads(done.stdout)
