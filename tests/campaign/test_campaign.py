"""Campaigns survive anything, resume, and give the same on any number of workers."""

import errno
import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from harness.campaign.pool import run_batch
from harness.core import files
from harness.core.errors import UsageError
from harness.core.settings import Flags, Job
from harness.known.lists import Known
from harness.sandbox.sandbox import Limits, Sandbox
from harness.triage.judge import judge
from harness.triage.lab import Lab
from suites.support import ROOT, command, command_json, regression

FAULTY = ["--pass", "tests.faults:takes_false_for_no_mark", "--depth", "partition", "--entry", "make_fx", "--seed", 1]
FAULTY += ["--max-ops", 12]
PROGRAMS = 48


@pytest.fixture(scope="module")
def sandbox():
    with Sandbox(Limits(30, 1500)) as sandbox:
        yield sandbox


@pytest.mark.parametrize(
    ("name", "kind", "seen"),
    [
        ("segfaults", "crash", "SIGSEGV"),
        ("exits", "crash", "exited with 0"),
        ("hangs", "hang", "no progress"),
        ("eats_memory", "memory", "1500 MB"),
    ],
)
def test_a_dying_pass_is_a_finding_and_the_next_case_runs(name, kind, seen, sandbox):
    path, usual = regression("one_region"), sandbox.limits
    sandbox.limits = Limits(seconds=3) if kind == "hang" else usual
    job = Job.from_file(path, Flags(f"tests.passes:{name}", depth="partition"))
    (finding,) = judge(job, Lab.of(sandbox), Known()).findings
    sandbox.limits = usual
    assert (finding.check, finding.kind, finding.stage) == ("runs", kind, "pass") and seen in finding.seen
    assert not sandbox.examine(Job.from_file(path, Flags(depth="partition"))).findings


def test_what_only_the_fast_path_shows_is_not_reported(sandbox):
    flags = Flags("tests.passes:fails_on_the_fast_path", depth="inductor")
    jobs = [Job.from_file(regression("one_region"), flags)]
    (unconfirmed,) = sandbox.examine_many(jobs, together=True)
    assert [each.depth for each in unconfirmed.findings] == ["partition"]
    assert [each.findings for each in run_batch(sandbox, jobs, Known())] == [[]]


def test_one_death_does_not_take_the_fast_path_from_the_rest_of_its_batch(sandbox):
    names = ("fails_on_the_fast_path", "segfaults", "fails_on_the_fast_path")
    flags = [Flags(f"tests.passes:{name}", depth="inductor") for name in names]
    jobs = [Job.from_file(regression("one_region"), each) for each in flags]
    verdicts = sandbox.examine_many(jobs, together=True)
    assert [each.findings[0].kind for each in verdicts] == ["compiling raises", "crash", "compiling raises"]


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    files.write_file(tmp_path / "file", "old")
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(UsageError, match="No space left"):
        files.write_file(tmp_path / "file", "new")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("file", "old")]


def essence(result):
    found = [(each["name"], each["count"], each["ops"], each["stage"]) for each in result["findings"]]
    return result["programs"], result["regions"], sorted(found)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    code, result = command_json("fuzz", *FAULTY, "--programs", PROGRAMS, "--workers", 2, "--out", folder)
    assert code == 1
    return result


def started(*arguments):
    words = [sys.executable, "-m", "harness", "fuzz", *map(str, arguments)]
    return psutil.Popen(words, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.slow
@pytest.mark.xdist_group("one campaign")
class TestOneCampaign:
    def test_one_fault_is_one_small_group(self, whole):
        (new,) = [each for each in whole["findings"] if not each["known"]]
        assert (new["check"], new["stage"], new["repeats"], new["ops"]) == ("placement", "pass", True, 1)
        assert new["count"] > 1

    def test_each_program_is_counted_under_its_entry_point(self, whole):
        assert whole["entries"] == {"make_fx": PROGRAMS - whole["discarded"]}

    @pytest.mark.nightly
    def test_a_killed_campaign_resumes_on_one_worker_to_the_same_result(self, whole, tmp_path):
        arguments = [*FAULTY, "--programs", PROGRAMS, "--workers", 1, "--out", tmp_path]
        campaign = started(*arguments)
        wait_for(lambda: list(tmp_path.glob("findings/placement*/finding.json")))
        workers = campaign.children(recursive=True)
        campaign.send_signal(signal.SIGKILL)
        campaign.communicate()
        wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in workers))
        assert json.loads((tmp_path / "campaign.json").read_text())["programs"] < PROGRAMS
        assert essence(command_json("fuzz", *arguments)[1]) == essence(whole)
        assert "seed: 1, not 2" in command("fuzz", *arguments, "--seed", 2).stderr
        assert "--max-ops: 12, not 8" in command("fuzz", *arguments, "--max-ops", 8).stderr

    @pytest.mark.nightly
    def test_a_cluster_that_loses_a_worker_gives_the_same_result(self, whole, tmp_path):
        distributed = pytest.importorskip("distributed", reason="needs the extra `cluster`")
        options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
        options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
        with (
            distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
            cluster.get_client() as client,
        ):
            campaign = started(
                *FAULTY, "--programs", PROGRAMS, "--scheduler", cluster.scheduler_address, "--out", tmp_path, "--json"
            )
            wait_for(lambda: all(client.processing().values()))
            os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
            assert essence(json.loads(campaign.communicate()[0])) == essence(whole)
            client.run(exec, "import importlib.metadata as m; m.version = lambda name: '2.12.0'")
            refused = command("fuzz", "--scheduler", cluster.scheduler_address, "--out", tmp_path / "other")
            assert refused.returncode == 2 and "has torch 2.12.0" in refused.stderr

    @pytest.mark.nightly
    def test_a_lost_scheduler_is_one_error_and_the_campaign_can_resume(self, tmp_path):
        distributed = pytest.importorskip("distributed", reason="needs the extra `cluster`")
        options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
        options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
        with (
            distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
            cluster.get_client() as client,
        ):
            campaign = started(*FAULTY, "--seconds", 600, "--scheduler", cluster.scheduler_address, "--out", tmp_path)
            wait_for(lambda: all(client.processing().values()))
        error = campaign.communicate(timeout=90)[1]
        assert campaign.returncode == 2 and "Lost the Dask scheduler" in error and "Traceback" not in error, error
        assert json.loads((tmp_path / "campaign.json").read_text())["seed"] == 1

    def test_a_finding_is_promoted_with_its_golden_and_as_known(self, whole, tmp_path):
        (tmp_path / "suites" / "regressions").mkdir(parents=True)
        (repro,) = [each["repro"] for each in whole["findings"] if not each["known"]]
        promoted = command("promote", repro, "--name", "falsy", "--known", "--root", tmp_path, *FAULTY[:4])
        assert promoted.returncode == 0, promoted.stderr
        assert "region 0:" in (tmp_path / "golden" / "regressions" / "falsy.txt").read_text()
        environment = {**os.environ, "PYTHONPATH": str(ROOT)}
        _, result = command_json("check", "suites/regressions/falsy.py", *FAULTY[:4], cwd=tmp_path, env=environment)
        assert [each["known"] for each in result["findings"]] == ["falsy"]


@pytest.mark.nightly
def test_a_campaign_goes_on_after_crashes(tmp_path):
    arguments = ["--pass", "tests.passes:segfaults", "--depth", "partition", "--entry", "make_fx"]
    code, result = command_json("fuzz", *arguments, "--seed", 0, "--programs", 14, "--workers", 1, "--out", tmp_path)
    (crash,) = [each for each in result["findings"] if each["kind"] == "crash"]
    assert (code, result["programs"], crash["ops"]) == (1, 14, 1) and crash["count"] > 9
