"""Programs that are not drawn from nothing: variations on a corpus, and the sweep of torch's ops."""

import json
import subprocess
import sys

import pytest

from harness.campaign import corpus
from harness.core.errors import UsageError
from harness.generate import catalog
from harness.known import lists
from suites.support import ROOT, command_json, regression


def test_the_cases_of_known_bugs_are_a_corpus_unless_they_are_switched_off():
    cases = corpus.of_known_bugs(lists.builtin(), "2.13.0")
    assert regression("cse_twin").read_text() in cases
    assert regression("nested_checkpoints_hang").read_text() not in cases
    assert corpus.of_known_bugs(lists.Known(), "2.13.0") == []


def test_a_corpus_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(UsageError, match="missing is not a folder"):
        corpus.read([tmp_path, tmp_path / "missing"])
    (tmp_path / "broken.py").write_text("def make_inputs(:")
    with pytest.raises(UsageError, match=r"broken\.py in the corpus is not Python"):
        corpus.read([tmp_path])


@pytest.mark.nightly
def test_a_campaign_leaves_its_findings_for_the_next(tmp_path):
    faulty = ["--pass", "tests.faults:compiles_nothing", "--depth", "partition", "--entry", "make_fx"]
    folders = ["--corpus", tmp_path / "corpus", "--out", tmp_path / "out"]
    code, result = command_json("fuzz", *faulty, *folders, "--seed", 0, "--programs", 3, "--max-ops", 4, "--workers", 1)
    new = [each for each in result["findings"] if not each["known"]]
    assert code == 1 and 0 < len(corpus.read([tmp_path / "corpus"])) <= len(new)


@pytest.mark.slow
def test_a_night_is_red_only_for_what_no_earlier_night_found(tmp_path):
    def night(seed, fault):
        faulty = ["--pass", f"tests.faults:{fault}", "--depth", "partition", "--entry", "make_fx", "--max-ops", 2]
        folders = ["--history", tmp_path / "history", "--out", tmp_path / str(seed)]
        code, result = command_json("fuzz", *faulty, *folders, "--seed", seed, "--programs", 2, "--workers", 1)
        return code, {each["is_from_history"] for each in result["findings"] if not each["known"]}

    assert night(0, "compiles_nothing") == (1, {False})
    assert night(1, "compiles_nothing") == (0, {True})
    assert night(2, "draws_a_seed") == (1, {False})


def test_the_catalog_has_samples_of_most_ops_and_a_reason_for_the_rest():
    entries = catalog.entries()
    reasons = [entry for entry in entries.values() if isinstance(entry, str)]
    assert all("torch.masked." in entries[name][0].call for name in entries if name.startswith("masked."))
    assert len(entries) > 700 and len(reasons) < len(entries) / 10 and all(reasons)


@pytest.mark.slow
def test_the_sweep_gives_each_op_a_verdict(tmp_path):
    names = ["native_group_norm", "nonzero", "nn.functional.dropout"]
    words = [sys.executable, ROOT / "tools" / "sweep.py", tmp_path, *names, "--depth", "partition", "--workers", "1"]
    subprocess.run(words, check=True, capture_output=True)
    rows = map(json.loads, (tmp_path / "sweep.jsonl").read_text().splitlines())
    assert {row["name"].split("-")[0]: row["outcome"] for row in rows} == dict.fromkeys(names, "holds")
