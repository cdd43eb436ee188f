"""On a source checkout: slips are new, stale antidotes are named, `--base` tells whose a finding is."""

import shutil
from xml.etree import ElementTree

import pytest
import torch

from harness.core.versions import includes_the_fix
from suites.support import ROOT, command, command_json, regression, torch_release
from tests.checkouts import INSTALLED, THE_PASS, Checkout

pytestmark = pytest.mark.slow
NEXT = "2.17.0a0+gitabc1234"
QUICK = ("--depth", "partition")
OPTIONS = "            inductor_options: dict[str, Any] = {}\n"
LOOP = '    for node in gm.graph.nodes:\n        if node.op == "call_module" and node.target.startswith(prefix):'
PLAIN_AFTER_CONFIGS = """
import torch
from torch.fx.traceback import annotate

def fn(x):
    with annotate({"compile_with_inductor": {"inductor_configs": {"max_fusion_size": 2}}}):
        a = x.sin()
    b = a.exp()
    with annotate({"compile_with_inductor": 0}):
        return b.cos()

def make_inputs():
    return (torch.randn(4),)
"""


@pytest.fixture(autouse=True)
def only_on_the_usual_torch():
    if torch_release() != (2, 13):
        pytest.skip("its edits are of torch 2.13's source")


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "pytorch", THE_PASS, "include/torch/csrc/Export.h", version=NEXT)


def keep_options_between_regions(checkout):
    checkout.replace(THE_PASS, OPTIONS, "")
    checkout.replace(THE_PASS, LOOP, f"    inductor_options = {{}}\n{LOOP}")


def test_base_tells_a_slip_from_what_was_there(checkout, tmp_path):
    keep_options_between_regions(checkout)
    (tmp_path / "slip.py").write_text(PLAIN_AFTER_CONFIGS)
    cases = [tmp_path / "slip.py", regression("crossed_region_ids"), regression("configs_from_input")]
    options = [*QUICK, "--base", "HEAD", "--junit", tmp_path / "junit.xml"]
    code, result = command_json("check", *cases, *options, env=checkout.environment)
    found = [(each["known"], each["on_base"]) for each in result["findings"]]
    assert (code, found) == (1, [(None, False), ("crossed_region_ids", True), (None, True)])
    assert result["findings"][2]["resembles"] == "configs_from_input"  # whose antidote goes round the edit
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [each.find("failure") is not None for each in suite.iter("testcase")] == [True, False, False]
    properties = {each.get("name"): each.get("value") for each in suite.iter("property")}
    assert properties["torch"] == NEXT and properties["commit"].endswith("-dirty")


@pytest.mark.nightly
def test_a_campaign_fails_only_on_what_the_base_lacks(checkout, tmp_path):
    words = ["fuzz", "--base", "HEAD", "--seed", 0, "--programs", 100, *QUICK]
    assert command(*words, "--out", tmp_path / "before", env=checkout.environment).returncode == 0
    keep_options_between_regions(checkout)
    code, result = command_json(*words, "--out", tmp_path / "after", env=checkout.environment)
    assert code == 1 and {each["kind"] for each in result["findings"] if not each["on_base"]} == {"configs"}


def test_a_base_that_cannot_be_used_is_refused(checkout):
    from harness.core.errors import UsageError
    from harness.sandbox.checkout import Build, lay_out_revision

    build = Build(NEXT, str(checkout.torch), "")
    with pytest.raises(UsageError, match="no revision of"):
        lay_out_revision(build, "--output=x", checkout.folder / "base")
    checkout.replace("include/torch/csrc/Export.h", "#pragma once", "")
    with pytest.raises(UsageError, match=r"differs in native sources, such as .*Export\.h"):
        lay_out_revision(build, "HEAD", checkout.folder / "base")
    with pytest.raises(UsageError, match="in no git checkout"):
        lay_out_revision(Build(NEXT, torch.__path__[0], ""), "HEAD", checkout.folder / "base")


@pytest.mark.parametrize("name", ["_needs_inductor_compile", pytest.param("_RegionScooper", marks=pytest.mark.nightly)])
def test_after_a_rename_a_campaign_goes_on_and_names_what_is_stale(name, tmp_path):
    files = [str(path.relative_to(INSTALLED)) for path in INSTALLED.rglob("*.py") if name.encode() in path.read_bytes()]
    checkout = Checkout(tmp_path / "pytorch", *files, version=NEXT)
    for file in files:
        checkout.replace(file, name, f"{name}_renamed")
    options = [*QUICK, "--seed", 0, "--programs", 6, "--max-ops", 6, "--workers", 1, "--out", tmp_path / "out"]
    _, result = command_json("fuzz", *options, env=checkout.environment)
    (note,) = [each for each in result["notes"] if each.startswith("Stale")]
    assert name in note and "two_configs" in note and result["discarded"] == 0
    assert [each for each in result["findings"] if name in each["seen"]] == []


def test_a_torch_that_cannot_be_imported_is_one_clear_error(checkout):
    checkout.replace("__init__.py", "import builtins\n", "import builtins\nundefined_name\n")
    done = command("fuzz", "--programs", 6, "--out", checkout.folder / "out", env=checkout.environment)
    assert done.returncode == 2 and done.stderr.count("\n") == 1
    assert "Cannot import torch: NameError" in done.stderr and "__init__.py:" in done.stderr


def test_a_fix_is_recorded_and_its_loss_is_a_regression(checkout, tmp_path):
    clone = tmp_path / "clone"
    for name in ("harness", "golden", "docs"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    options = {"cwd": clone, "env": checkout.environment}
    checkout.replace(THE_PASS, 'if hasattr(sub_node, "meta") and', 'if sub_node.op != "placeholder" and')
    assert command("known", "--fixed", "configs_from_input", **options).returncode == 0
    assert f"Fixed in {NEXT}" in (clone / "docs" / "torch-bugs.md").read_text()
    goldens = clone / "golden" / "regressions"
    assert (goldens / "configs_from_input.torch-2.17.txt").exists()
    assert (goldens / "configs_from_input.txt").read_bytes() == (
        ROOT / "golden/regressions/configs_from_input.txt"
    ).read_bytes()
    checkout.replace(THE_PASS, 'if sub_node.op != "placeholder" and', 'if hasattr(sub_node, "meta") and')
    code, result = command_json("check", regression("configs_from_input"), *QUICK, **options)
    assert code == 1 and [(each["known"], each["resembles"]) for each in result["findings"]] == [
        (None, "configs_from_input")
    ]
    assert "regression" in result["findings"][0]["doubt"]


def test_known_says_what_this_torch_has():
    names = ["two_configs", "marked_scan", "region_without_outputs"]
    code, result = command_json("known", *names)
    assert (code, [each["state"] for each in result["known"]]) == (0, ["cured", "present", "absent"])


@pytest.mark.nightly
def test_a_fix_that_is_not_there_is_not_recorded():
    done = command("known", "--fixed", "two_configs")
    assert done.returncode == 2 and "its case still shows it" in done.stderr


@pytest.mark.parametrize(
    ("version", "fixed_in", "is_fixed"),
    [
        ("2.13.0+cpu", "2.14", False),
        ("2.14.1", "2.14", True),
        (NEXT, "2.16", True),
        ("2.16.0", NEXT, False),
        ("2.17.0", NEXT, True),
        ("2.16.0", "2.16.0a0+git0123456", False),
        ("2.16.0a0+gitabcdef0", "2.16.0a0+git0123456", True),
    ],
)
def test_which_versions_a_fix_is_in(version, fixed_in, is_fixed):
    assert includes_the_fix(version, fixed_in) == is_fixed
