"""What the suites share."""

import ast
import importlib.util
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings

from harness.api import Report, shared_sandbox
from harness.campaign import plan
from harness.core.settings import Flags, Job
from harness.core.versions import release

ROOT = Path(__file__).resolve().parents[1]
REGRESSIONS = ROOT / "suites" / "regressions"
HOP_CASES = ROOT / "suites" / "hop_meeting" / "cases"
REFERENCE = "harness.reference:compile_fx_annotated_nodes_with_inductor"
REFERENCE_PARTITIONER = "harness.reference:min_cut_partition"


def scaled(count):
    """`count` under the standard Hypothesis profile, and fewer or more under the others."""
    return max(2, count * settings.default.max_examples // 100)


def sampled(names, in_ci):
    """Parameters of which those that are not `in_ci` run only with --nightly."""
    return [pytest.param(name, marks=[] if name in in_ci else pytest.mark.nightly) for name in names]


def some_programs(count, flags, **options):
    """For a test that runs them itself."""
    return [each.program for batch in plan.batches(0, flags, [], stop=count, **options) for each in batch]


def assert_no_finding(program, verdict):
    assert not verdict.findings, program


def report_on(path, **flags):
    """A case's graphs and bare findings at partition depth, without control runs."""
    job = replace(Job.from_file(path, Flags(**{"depth": "partition", **flags})), ways=())
    return Report(str(path), shared_sandbox().examine(job), job.source)


def written(path, name):
    """A constant of a case file, read without running it."""
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return ast.literal_eval(node.value)
    return None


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
    words = [python, "-m", "harness", *map(str, arguments)]
    return subprocess.run(words, cwd=cwd, capture_output=True, text=True, timeout=900, check=False, **options)


def command_json(*arguments, **options):
    done = command(*arguments, "--json", **options)
    assert done.returncode in (0, 1), done.stderr
    return done.returncode, json.loads(done.stdout)
