"""`regional-harness check`: verdicts, exit codes, bad input, and files as people save them."""

import os
import subprocess
import sys

import pytest

import harness
from suites.support import command, command_json, regression

GOOD = (regression("one_region")).read_text()
BAD_CASES = {
    "def fn(:\n": "Syntax error on line 1",
    GOOD.replace("def fn", "def func"): "defines no `fn`",
    GOOD.replace("def make_inputs", "def make_input"): "Did you mean 'make_input'",
    "import no_such_module\n": "Importing the case raised ModuleNotFoundError",
    GOOD.replace("a * y + 1", "a @ y[:3]"): r"raises in eager: RuntimeError.*case.py:12",
    GOOD.replace("a * y + 1", "a * y + __import__('time').perf_counter() % 1"): "differs between two eager runs",
    GOOD.replace("a * y + 1", "__import__('os')._exit(3)"): "exited with 3 while it ran in eager",
    GOOD + "SETTINGS = {'partitoner': 'min_cut'}": "Did you mean 'partitioner'",
    GOOD + "SETTINGS = {'entry': 'makefx'}": "Did you mean 'make_fx'",
    GOOD + "SETTINGS = {'format': 2}": "has format 2",
    GOOD + "SETTINGS = {'config': {'torch._inductor.config.fallback_randon': 1}}": "Did you mean .*fallback_random",
    GOOD + "SETTINGS = {'config': {'fallback_random': 1}}": "Did you mean 'torch._inductor.config.fallback_random'",
    GOOD.replace('": 0}', '": {"inductor_configs": {"max_autotun": 1}}}'): "Did you mean 'max_autotune'",
}


@pytest.mark.parametrize(("source", "message"), BAD_CASES.items(), ids=list(BAD_CASES.values()))
def test_a_bad_case_names_its_cause(source, message, tmp_path):
    (tmp_path / "case.py").write_text(source)
    with pytest.raises(harness.UsageError, match=message):
        harness.check_case(tmp_path / "case.py", depth="partition")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"compiler": "no_such_module:f"}, "cannot import no_such_module"),
        ({"compiler": "os:getcw"}, "Did you mean 'getcwd'"),
        ({"compiler": "os"}, "takes MODULE:NAME"),
        ({"partitioner": "mincut"}, "Did you mean 'min_cut'"),
    ],
)
def test_a_bad_flag_names_its_cause(flags, message):
    with pytest.raises(harness.UsageError, match=message):
        harness.check_case(regression("one_region"), depth="partition", **flags)


def test_files_as_people_save_them(tmp_path):
    folder = tmp_path / "mes cas à vérifier"
    folder.mkdir()
    (folder / "sibling.py").write_text("import torch\nsine = torch.sin\n")
    source = GOOD.replace("torch.sin", "sine").replace("import torch\n", "import torch\nfrom sibling import sine\n")
    (folder / "größe 1.py").write_bytes(
        b"\xef\xbb\xbf" + source.replace(" a ", " größe ").replace("\n", "\r\n").encode()
    )
    assert harness.check_case(folder / "größe 1.py", depth="partition").expect(forward=1, backward=1).ok


@pytest.mark.parametrize(
    ("annotation", "note"),
    [("{}", "no marks at all"), ('{"compile_with_inductr": 0}', "Did you mean 'compile_with_inductor'")],
)
def test_a_case_that_marks_nothing_says_so(annotation, note, tmp_path):
    (tmp_path / "case.py").write_text(GOOD.replace('{"compile_with_inductor": 0}', annotation))
    report = harness.check_case(tmp_path / "case.py", depth="partition")
    assert report.ok and note in str(report)


def test_help_does_not_import_torch():
    script = "import sys, harness.cli as c, harness.plugin; c.parser().format_help(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_json_and_exit_codes(tmp_path):
    paths = [regression(f"{name}") for name in ("one_region", "dropout_inside")]
    code, result = command_json("check", *paths, "--depth", "partition", "--out", tmp_path)
    (finding,) = result["findings"]
    assert (code, result["programs"], result["regions"]) == (1, 2, 4)
    assert (finding["check"], finding["stage"], finding["known"]) == ("effects", "autograd", "dropout_inside")
    assert os.path.exists(finding["repro"]) and (tmp_path / "report.html").exists()


def assert_refused(done, message):
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and len(done.stderr.splitlines()) == 1, done.stderr


def test_a_missing_file_and_an_unwritable_folder(tmp_path):
    assert_refused(command("check", tmp_path / "absent.py"), "No such file")
    (tmp_path / "file").touch()
    assert_refused(command("fuzz", "--out", tmp_path / "file" / "out"), "Cannot write to --out")


def test_a_campaign_that_checked_nothing_does_not_succeed(tmp_path):
    done = command("fuzz", "--seconds", 0.01, "--workers", 1, "--depth", "partition", "--out", tmp_path)
    assert_refused(done, "No program was checked")


@pytest.mark.slow
def test_what_the_machine_lacks(tmp_path):
    case = regression("one_region")
    assert_refused(command("check", case, env={**os.environ, "CXX": "/no/such/g++"}), "--depth partition")
    assert_refused(command("fuzz", "--device", "cuda:63", "--workers", 1, "--out", tmp_path / "out"), "not available")
    (tmp_path / "torch.py").write_text("__version__ = '2.10.0'\n")
    assert_refused(command("check", case, cwd=tmp_path), "needs torch 2.11 or newer")
