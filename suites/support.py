"""What the suites share."""

import contextlib
import importlib.util
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings

from harness.api import Report, shared_sandbox
from harness.core.settings import Flags, Job
from harness.core.sources import constant_in, imported_files
from harness.core.versions import release
from harness.generate.programs import from_seed
from harness.known.bug import BUGS, torchs_bugs
from harness.sandbox.clock import Clock
from harness.triage import advice

ROOT = Path(__file__).resolve().parents[1]
REGRESSIONS = ROOT / "suites" / "regressions"
HOP_CASES = ROOT / "suites" / "hop_meeting" / "cases"
REFERENCE, REFERENCE_PARTITIONER = advice.REFERENCE_PASS, advice.REFERENCE_PARTITIONER


def regression(name):
    """The case of this name, whichever subject it is sorted under, or that of this bug of torch's."""
    return next(REGRESSIONS.rglob(f"{name}.py"), BUGS / name / "case.py")


def regression_cases():
    """Without the files that a case only imports, and the links to the cases of torch's bugs."""
    paths = [*REGRESSIONS.glob("*.py"), *REGRESSIONS.glob("*/*.py")]
    paths = [
        path for path in paths if not (path.stem in torchs_bugs() and _is_the_same(path, BUGS / path.stem / "case.py"))
    ]
    at_the_top = (path for path in paths if path.parent == REGRESSIONS)
    imported = {each for path in at_the_top for each in imported_files(path.read_bytes(), [REGRESSIONS])}
    return sorted(path for path in paths if path not in imported or b"def make_inputs" in path.read_bytes())


def _is_the_same(first, second):
    return second.exists() and first.read_bytes() == second.read_bytes()


def is_excused(finding, tally=None):
    """Known, or just like a known bug whose antidote this torch does not let us use. The summary names those."""
    if finding.may_be_known and tally is not None:
        tally[f"note Taken for {finding.resembles} by its symptom, since {finding.doubt}."] += 1
    return bool(finding.known or finding.may_be_known)


def scaled(count):
    """`count` under the standard Hypothesis profile, and fewer or more under the others."""
    return max(2, count * settings.default.max_examples // 100)


def sampled(names, in_ci):
    """Parameters of which those that are not `in_ci` run only with --nightly."""
    return [pytest.param(name, marks=[] if name in in_ci else pytest.mark.nightly) for name in names]


def some_programs(count, flags, **options):
    """For a test that runs them itself."""
    return [from_seed(f"0/{number}", flags, **options) for number in range(count)]


def report_on(path, **flags):
    """A case's graphs and bare findings at partition depth, without control runs."""
    job = replace(Job.from_file(path, Flags(**{"depth": "partition", **flags})), ways=())
    return Report(str(path), shared_sandbox().examine(job), job.source)


def written(path, name):
    return constant_in(path.read_bytes(), name)


def torch_release():
    return release(shared_sandbox().torch_version)


def needs_torch(version, feature):
    if torch_release() < release(version):
        pytest.skip(f"needs {feature}, which torch has since {version}")


def skip_if_it_cannot_run_here(path):
    if '"kernels": "triton"' in path.read_text(encoding="utf-8-sig") and not importlib.util.find_spec("triton"):
        pytest.skip("needs the extra `triton`")
    if needed := written(path, "NEEDS_TORCH"):
        needs_torch(*needed)


def command(*arguments, cwd=ROOT, python=sys.executable, **options):
    return run_patiently([python, "-m", "harness", *arguments], cwd=cwd, **options)


def run_patiently(words, seconds=900, **options):
    """As `subprocess.run`, but the time that it waits for a core does not count against it."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, words)), **pipes, **options) as process:
        clock = Clock(process.pid)
        while clock.seconds() < seconds:
            with contextlib.suppress(subprocess.TimeoutExpired):
                printed = process.communicate(timeout=1)
                return subprocess.CompletedProcess(words, process.returncode, *printed)
        process.kill()
    pytest.fail(f"{words} did not end in {seconds} s")


def command_json(*arguments, **options):
    done = command(*arguments, "--json", **options)
    assert done.returncode in (0, 1), done.stderr
    return done.returncode, json.loads(done.stdout)
