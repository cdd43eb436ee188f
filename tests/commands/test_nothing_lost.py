"""The caller's state, the user's files and text, and honest exit codes."""

import contextlib
import copy
import json
import shutil
import signal
import subprocess
import sys
import time
import tokenize

import pytest
import torch
from torch import nn
from torch.fx.traceback import annotate

import harness

MARK = {"compile_with_inductor": 0}
CLI = [sys.executable, "-m", "harness"]
QUICK = ["--depth", "partition", "--timeout", "120"]
FUZZ = ["fuzz", *QUICK, "--workers", "1", "--seed", "3", "--max-ops", "4"]

CASE = """\
import torch
from torch.fx.traceback import annotate


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return x.sin()


def make_inputs():
    return (torch.randn(4, 4),)
"""
SOUND_PASS = """\
from torch.fx.passes.regional_inductor import regional_inductor


def run(gm, example_inputs):
    return regional_inductor(gm, example_inputs)
"""
RAISING_PASS = """\
def run(gm, example_inputs):
    raise RuntimeError("broken")
"""


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def cli(folder, *words):
    return subprocess.run([*CLI, *words], cwd=folder, capture_output=True, text=True, timeout=900)


# The caller's state


def check_or_refuse(fn, *inputs):
    with contextlib.suppress(harness.UsageError):
        harness.check(fn, *inputs, depth="partition")


def loss_of(model, x):
    with annotate(MARK):
        return model(x).sin().sum()


def test_the_schedulers_inside_a_sequential_one_are_left_alone():
    model = nn.Linear(8, 8)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    schedulers = torch.optim.lr_scheduler
    warmup = schedulers.LinearLR(optimizer, total_iters=100)
    schedule = schedulers.SequentialLR(optimizer, [warmup, schedulers.CosineAnnealingLR(optimizer, 100)], [100])

    def step(x):
        loss = loss_of(model, x)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        return loss.detach()

    before = copy.deepcopy(schedule.state_dict())
    check_or_refuse(step, torch.randn(4, 8))
    assert schedule.state_dict() == before


def test_a_step_with_a_new_grad_scaler_still_runs_afterwards():
    model, scaler = nn.Linear(8, 8), torch.amp.GradScaler("cpu")
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    def step(x):
        loss = loss_of(model, x)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        return loss.detach()

    check_or_refuse(step, torch.randn(4, 8))
    step(torch.randn(4, 8))


def test_a_gradient_buffer_that_a_hook_fills_is_left_alone():
    model = nn.Linear(8, 8)
    model.weight.main_grad = torch.zeros(8, 8)

    def accumulate(parameter):
        parameter.main_grad.add_(parameter.grad)

    model.weight.register_post_accumulate_grad_hook(accumulate)
    check_or_refuse(lambda x: loss_of(model, x), torch.randn(4, 8))
    assert not model.weight.main_grad.any()


def test_parameters_keep_their_dtype_when_the_forward_casts_the_model():
    model = nn.Linear(8, 8)
    before = model.weight.detach().clone()
    check_or_refuse(lambda x: loss_of(model.to(x.dtype), x), torch.randn(4, 8).bfloat16())
    assert model.weight.dtype == before.dtype and torch.equal(model.weight, before)


def test_a_buffer_that_the_forward_resizes_is_left_alone():
    class Observer(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("lowest", torch.tensor([]))

        def forward(self, x):
            self.lowest.resize_(x.shape[0]).copy_(x.amin(1))
            with annotate(MARK):
                return x.sin()

    model = Observer()
    check_or_refuse(model, torch.randn(4, 8))
    assert model.lowest.numel() == 0


def test_the_callers_own_generator_is_left_alone():
    generator = torch.Generator().manual_seed(1)

    def fn(x):
        noise = torch.randn(x.shape, generator=generator)
        with annotate(MARK):
            return x.sin() + noise

    before = generator.get_state()
    check_or_refuse(fn, torch.randn(4, 8))
    assert torch.equal(generator.get_state(), before)


@pytest.mark.parametrize(
    ("read", "write", "value"),
    [
        (torch.is_grad_enabled, torch.set_grad_enabled, False),
        (torch.get_float32_matmul_precision, torch.set_float32_matmul_precision, "medium"),
        (torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms, True),
    ],
    ids=["grad mode", "matmul precision", "deterministic algorithms"],
)
def test_a_global_setting_that_fn_changes_is_put_back(read, write, value):
    def fn(x):
        write(value)
        with annotate(MARK):
            return x.sin()

    before = read()
    try:
        check_or_refuse(fn, torch.randn(4, 8))
        assert read() == before
    finally:
        write(before)


def test_a_hook_that_the_first_call_installs_is_not_left_behind():
    seen = []

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.router, self.hooked = nn.Linear(8, 8), False

        @torch.compiler.disable
        def hook_once(self):
            if not self.hooked:
                self.router.register_forward_hook(lambda module, args, result: seen.append(result))
                self.hooked = True

        def forward(self, x):
            self.hook_once()
            seen.clear()
            return loss_of(self.router, x), tuple(seen)

    model = Net()
    check_or_refuse(model, torch.randn(4, 8))
    assert len(model(torch.randn(4, 8))[1]) == 1


# Campaigns


def test_a_finished_campaign_does_not_vouch_for_a_pass_that_was_edited_since(tmp_path):
    command = [*FUZZ, "--programs", "2", "--pass", "my_pass:run", "--out", "out"]
    (tmp_path / "my_pass.py").write_text(SOUND_PASS)
    assert cli(tmp_path, *command).returncode == 0
    (tmp_path / "my_pass.py").write_text(RAISING_PASS)
    assert cli(tmp_path, *command).returncode != 0


def test_a_campaign_that_has_lost_a_findings_folder_does_not_report_success(tmp_path):
    command = [*FUZZ, "--programs", "1", "--pass", "my_pass:run", "--out", "out"]
    (tmp_path / "my_pass.py").write_text(RAISING_PASS)
    assert cli(tmp_path, *command).returncode == 1
    shutil.rmtree(tmp_path / "out" / "findings")
    assert cli(tmp_path, *command).returncode != 0


def test_a_campaign_that_is_terminated_does_not_report_success(tmp_path):
    state = tmp_path / "out" / "campaign.json"
    command = [*CLI, *FUZZ, "--programs", "5000", "--out", "out"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as campaign:
        deadline = time.monotonic() + 600
        while campaign.poll() is None and time.monotonic() < deadline:
            if state.exists() and json.loads(state.read_text())["programs"]:
                break
            time.sleep(0.2)
        campaign.send_signal(signal.SIGTERM)
    assert campaign.returncode != 0


# The user's files


def survives(folder, text):
    return any(text.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_saving_verdicts_again_keeps_the_baseline(tmp_path):
    for name in ("first.py", "second.py"):
        (tmp_path / name).write_text(CASE)
    assert cli(tmp_path, "diff", "--save", "before", "first.py", *QUICK).returncode == 0
    cli(tmp_path, "diff", "--save", "before", "second.py", *QUICK)
    assert survives(tmp_path / "before", "first.py")


def test_out_keeps_a_report_that_another_tool_wrote(tmp_path):
    (tmp_path / "case.py").write_text(CASE)
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "report.html").write_text("<p>Last night's coverage</p>")
    cli(tmp_path, "check", "case.py", *QUICK, "--out", "out")
    assert survives(tmp_path / "out", "Last night's coverage")


@pytest.fixture
def project(tmp_path):
    (tmp_path / "suites" / "regressions").mkdir(parents=True)
    (tmp_path / "case.py").write_text(CASE)
    return tmp_path


def promote(project, *words):
    return cli(project, "promote", "case.py", "--name", "net", "--depth", "partition", *words)


def test_promote_keeps_an_existing_golden(project):
    golden = project / "golden" / "regressions" / "net.txt"
    golden.parent.mkdir(parents=True)
    golden.write_text("The golden of another test\n")
    promote(project)
    assert survives(project, "The golden of another test")


def test_promote_leaves_pyproject_valid_when_known_findings_are_inline(project):
    tomllib = pytest.importorskip("tomllib")
    (project / "my_pass.py").write_text(RAISING_PASS)
    pyproject = project / "pyproject.toml"
    pyproject.write_text(
        '[tool.regional-harness]\nknown = [{name = "a", match = [{checks = ["values"], text = "b"}]}]\n'
    )
    promote(project, "--pass", "my_pass:run", "--known")
    tomllib.loads(pyproject.read_text())


def test_a_promoted_case_still_finds_its_sibling(project):
    (project / "cases").mkdir()
    (project / "cases" / "my_layers.py").write_text("def body(x):\n    return x.sin()\n")
    (project / "cases" / "net.py").write_text("from my_layers import body\n" + CASE.replace("x.sin()", "body(x)"))
    if cli(project, "promote", "cases/net.py", "--name", "net", "--depth", "partition").returncode == 0:
        assert cli(project, "check", "suites/regressions/net.py", *QUICK).returncode == 0


# The user's text


def test_promote_keeps_the_text_of_a_latin_1_case(project):
    source = "# -*- coding: latin-1 -*-\n" + CASE.replace(": 0}", ': 0, "stage": "caf\xe9"}')
    (project / "case.py").write_bytes(source.encode("latin-1"))
    assert promote(project).returncode == 0
    with tokenize.open(project / "suites" / "regressions" / "net.py") as file:
        assert "caf\xe9" in file.read()


def test_a_golden_tells_annotations_apart_that_look_like_symbols():
    def printout(stage):
        def fn(x):
            with annotate({**MARK, "stage": stage}):
                return x.sin()

        return harness.check(fn, torch.randn(4), depth="partition").printout

    assert printout("s1") != printout("s2")


def test_an_issue_names_the_users_file_as_it_is(tmp_path):
    (tmp_path / "marks.py").write_text(CASE)
    (tmp_path / "my_pass.py").write_text("def run(gm, example_inputs):\n    return gm\n")
    assert cli(tmp_path, "check", "marks.py", *QUICK, "--pass", "my_pass:run", "--out", "out").returncode == 1
    issues = [path.read_text() for path in tmp_path.glob("out/findings/*/issue.md")]
    assert issues and not any("annotations.py" in issue for issue in issues)
