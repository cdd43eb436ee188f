"""Cases that run in several processes."""

import contextlib
import os
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

import harness
from harness.core.settings import Flags, Job
from harness.repro.script import repro_source
from harness.sandbox.sandbox import Limits, Sandbox
from suites.support import ROOT, run_patiently

PARALLEL = Path(__file__).parent / "cases" / "tensor_parallel.py"
COLLECTIVES = Path(__file__).parent / "cases" / "two_collectives.py"


def check(case, name=None, depth="partition", **options):
    return harness.check_case(case, compiler=name and f"tests.stacks.passes:{name}", depth=depth, **options)


@pytest.mark.parametrize(
    ("entry", "depth"),
    [
        ("compile", "partition"),
        ("make_fx", "partition"),
        pytest.param("compile", "inductor", marks=pytest.mark.nightly),
    ],
)
def test_every_rank_is_judged(entry, depth):
    report = check(PARALLEL, entry=entry, depth=depth).raise_for_findings().expect(compiled="all_reduce")
    assert report.coverage["gradients"] == {"judged": 10, "total": 10}


def test_collectives_beside_a_region_hold():
    assert check(COLLECTIVES, ranks=3).ok


def test_a_fault_on_one_rank_names_that_rank():
    first = check(COLLECTIVES, "wrong_on_one_rank", ranks=2).findings[0]
    assert (first.check, first.stage, first.message[:10]) == ("values", "pass", "On rank 1:")


def test_a_pass_that_raises_on_one_rank_is_no_hang():
    (finding,) = check(COLLECTIVES, "raises_on_one_rank", ranks=2).findings
    assert (finding.kind, finding.seen) == ("compiling raises", "NotImplementedError: no such luck (on rank 1)")


@pytest.mark.parametrize(
    ("case", "name", "rule"),
    [
        (COLLECTIVES, "reorders_on_one_rank", "collectives"),
        pytest.param(PARALLEL, "wrong_cosine", "gradients", marks=pytest.mark.nightly),
    ],
)
def test_the_repro_starts_its_own_ranks(case, name, rule, tmp_path):
    report = check(case, name, ranks=2)
    assert report.findings[0].check == rule, report
    source = repro_source(report.source, report.findings[0], report.verdict)
    for text, code in ((source, 1), (source.replace(name, "sound"), 0)):
        (tmp_path / "repro.py").write_text(text)
        done = run_patiently([sys.executable, tmp_path / "repro.py"], seconds=120, cwd=ROOT)
        assert (done.returncode, "AssertionError" in done.stderr) == (code, bool(code)), done.stderr


@pytest.mark.parametrize(("name", "kind"), [("dies_on_one_rank", "crash"), ("hangs_on_one_rank", "hang")])
def test_a_rank_that_dies_or_hangs_is_a_finding_and_leaves_no_process(name, kind):
    job = replace(
        Job.from_file(COLLECTIVES, Flags(f"tests.stacks.passes:{name}", depth="partition", ranks="2")), ways=()
    )
    with Sandbox(Limits(seconds=2)) as sandbox:
        (finding,) = sandbox.examine(job).findings
        sandbox.restart()
        server = sandbox._server.pid
        assert (finding.kind, running_in_the_session_of(server)) == (kind, [server])
    assert kind == "hang" or "SIGSEGV during the pass on rank 1" in finding.message


def running_in_the_session_of(leader):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(ProcessLookupError, psutil.Error):
            if os.getsid(process.pid) == leader and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process.pid)
    return found


@pytest.mark.parametrize("ranks", ["0", "two", "1.5"])
def test_a_bad_count_is_one_error(ranks):
    with pytest.raises(harness.UsageError, match="number of ranks"):
        check(COLLECTIVES, ranks=ranks)
