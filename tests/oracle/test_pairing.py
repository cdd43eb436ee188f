"""Which eager ops a node stands for, and how much of a case is judged."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from torch.fx.experimental.proxy_tensor import PythonKeyTracer
from torch.fx.traceback import annotate
from torch.utils.checkpoint import checkpoint

import harness
from harness.core.settings import Flags, Job, resolve
from harness.examine import examine
from harness.oracle.pairing import Pairing, pairing_of
from harness.run.compat.dynamo import reset_compiler
from harness.run.compiled.observe import Observer
from harness.run.given import case_of
from suites.support import command_json, needs_torch, regression

MARK = {"compile_with_inductor": 0}


def origins(fn, x):
    """For each op that the graphs ran: its name, its twins' names, and those of the other ops it may be part of."""
    reset_compiler()
    observer = Observer(case_of(fn, ((x,), {}), resolve({}, Flags(depth="trace")), None))
    observer.prepare()
    pairing = pairing_of(observer.finish().logged[0])
    found = []
    for ran in pairing.ops:
        origin = pairing.origin(ran)
        found.append((ran.key.name, [op.key.name for op in origin.twins], [op.key.name for op in origin.others]))
    return found


@pytest.fixture
def x():
    return torch.randn(1, 2, 4, 4, generator=torch.Generator().manual_seed(0))


def test_an_op_is_paired_with_its_twin(x):
    assert origins(lambda x: x.sin().cos(), x) == [("sin", ["sin"], []), ("cos", ["cos"], [])]


def test_a_decomposed_op_stands_for_its_original_and_pairing_recovers_after_it(x):
    first, *decomposed, last = origins(lambda x: F.interpolate(x.sin(), scale_factor=1.7, mode="bicubic").cos(), x)
    assert (first, last) == (("sin", ["sin"], []), ("cos", ["cos"], []))
    assert len(decomposed) > 50 and all(others == ["upsample_bicubic2d"] for _, _, others in decomposed)


def test_a_scatter_stands_for_the_write_that_it_was_made_of(x):
    def fn(x):
        y = x.sin()
        y[:, 1:].mul_(2)
        return y.cos()

    assert [others for name, _, others in origins(fn, x) if name == "slice_scatter"] == [["mul"]]


def test_a_recomputed_op_is_paired_with_its_first_run(x):
    found = origins(lambda x: checkpoint(lambda t: t.exp().sin(), x, use_reentrant=False), x.requires_grad_())
    assert [each for each in found if each[0] == "exp"] == [("exp", ["exp"], [])] * 2


def test_coverage_counts_ops_results_written_state_and_gradients(x):
    def fn(x, count, untouched):
        count.add_(1)
        with annotate(MARK):
            return x.sin(), x.shape[0]

    report = harness.check(fn, x.requires_grad_(), torch.zeros(1), torch.zeros(1), depth="partition")
    counts = {check: (each["judged"], each["total"]) for check, each in report.coverage.items()}
    assert counts == {"marks": (4, 4), "values": (3, 3), "gradients": (1, 1)}
    assert "judged: 4 of 4 ops' marks, 3 of 3 values, 1 of 1 gradients" in str(report)
    assert "4 of 4 ops" in report._repr_html_()


def test_both_branches_of_a_cond_are_judged(x):
    def fn(x):
        with annotate(MARK):
            return torch.cond(x.sum() > 0, lambda t: t.sin(), lambda t: t.cos(), (x,))

    assert harness.check(fn, x, depth="trace").coverage["marks"] == {"judged": 5, "total": 5}


def test_what_is_not_judged_is_counted_and_named_with_its_reason(x):
    def fn(x):
        with annotate(MARK):
            return F.rrelu(x, training=True), x.sin()

    report = harness.check(fn, x)
    assert report.ok and report.coverage["values"] == {"judged": 1, "total": 2}
    assert any("a draw that a region cannot hand out" in note for note in report.notes)


def test_a_case_in_which_nothing_was_judged_does_not_hold(x, tmp_path):
    report = harness.check(torch.compiler.disable(lambda x: x.sin()).__call__, x, depth="partition")
    assert not report.ok and not report.findings and "nothing could be judged" in str(report)
    with pytest.raises(AssertionError, match="no graph was traced"):
        report.raise_for_findings()
    (tmp_path / "empty.py").write_text("def fn(): pass\ndef make_inputs(): return ()\n")
    code, result = command_json("check", tmp_path / "empty.py", regression("one_region"), "--depth", "trace")
    assert (code, [each["holds"] for each in result["cases"]]) == (1, [False, True])
    assert result["coverage"]["marks"] == {"judged": 10, "total": 10}


def test_a_pass_that_writes_to_one_nodes_marks_and_changes_anothers():
    needs_torch("2.12", "`inductor_region`")
    name = "twin_shares_its_marks"
    report = harness.check_case(regression(f"{name}"), compiler=f"{name}:label_forward", depth="partition")
    assert [(each.check, each.stage, each.known) for each in report.findings] == [("marks", "pass", None)]


@torch.fx.traceback.annotate({"compile_with_inductor": 0})
def decorated(x):
    return x.sin()


@pytest.mark.parametrize("entry", ["compile", "make_fx"])
def test_a_mark_that_decorates_a_function_before_the_check_is_followed(entry):
    report = harness.check(lambda x: decorated(x).cos(), torch.randn(4), entry=entry, depth="partition")
    assert report.ok and [region.ops for region in report.regions] == [["sin"]], report


def test_a_dropout_that_drops_nothing_is_no_part_of_its_marked_neighbours():
    idle = torch.nn.Dropout().eval()
    report = harness.check(lambda x: decorated(idle(decorated(x))), torch.randn(4), depth="trace")
    assert report.ok, report


@pytest.mark.parametrize("name", ["decomposition_comes_round", "twin_is_decomposed_inexactly"])
def test_a_wrong_guess_is_left_unjudged_where_eager_bears_out_the_stack_trace(name, monkeypatch):
    monkeypatch.setattr(Pairing, "_comes_round", lambda *_: False)
    monkeypatch.setattr(Pairing, "may_be_rewritten", lambda *_: False)
    verdict = examine(replace(Job.from_file(regression(f"{name}"), Flags(depth="trace")), ways=()))
    assert not verdict.findings
    assert verdict.coverage["marks"]["judged"] < verdict.coverage["marks"]["total"]


def test_a_node_with_the_marks_and_stack_trace_of_an_earlier_op_is_still_wrong(x, monkeypatch):
    create_node = PythonKeyTracer.create_node

    def stale(self, *args, **kwargs):
        node = create_node(self, *args, **kwargs)
        if node.target is torch.ops.aten.slice_scatter.default:
            node.meta.update(custom={}, stack_trace=node.args[0].meta["stack_trace"])
        return node

    def fn(x):
        y = x.sin()
        with annotate(MARK):
            y[:, 1:].mul_(2)
        return y.cos()

    monkeypatch.setattr(PythonKeyTracer, "create_node", stale)
    (finding,) = harness.check(fn, x, depth="trace").findings
    assert (finding.kind, finding.known) == ("wrong", None) and "`slice_scatter`" in finding.message
