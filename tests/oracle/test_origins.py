"""Which eager ops a node stands for, and how much of a case is judged."""

import contextlib
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from torch._functorch import partitioners
from torch.fx.experimental.proxy_tensor import PythonKeyTracer, make_fx
from torch.fx.traceback import annotate
from torch.nn.attention.flex_attention import flex_attention
from torch.utils.checkpoint import checkpoint

import harness
from harness.core.settings import Flags, resolve
from harness.known.bugs.replayed_view_gains_a_mark.antidote import replayed_view_gains_a_mark
from harness.oracle.origins import origins_of
from harness.run.compat import tracing
from harness.run.compat.dynamo import reset_compiler
from harness.run.compiled.births import Births
from harness.run.compiled.observe import Observer
from harness.run.given import case_of
from suites.support import command_json, needs_torch, regression

MARK = {"compile_with_inductor": 0}


def origins(fn, x):
    """For each node that computes: its op's name, and those of the eager ops that it may stand for."""
    reset_compiler()
    observer = Observer(case_of(fn, ((x,), {}), resolve({}, Flags(depth="trace")), None))
    observer.prepare()
    observed = observer.finish()
    found = origins_of(observed, observed.logged[0])
    return [(found.node(place).target, [op.key.name for op in found.of(place)]) for place in found.computing]


@pytest.fixture
def x():
    return torch.randn(1, 2, 4, 4, generator=torch.Generator().manual_seed(0))


def test_a_decomposed_op_stands_for_its_original(x):
    first, *decomposed, last = origins(lambda x: F.interpolate(x.sin(), scale_factor=1.7, mode="bicubic").cos(), x)
    assert (first, last) == (("sin", ["sin"]), ("cos", ["cos"]))
    assert len(decomposed) > 50 and all(ops == ["upsample_bicubic2d"] for _, ops in decomposed)


def test_a_scatter_stands_for_the_write_that_it_was_made_of(x):
    def fn(x):
        y = x.sin()
        part = y[:, 1:]
        part.mul_(2)
        return y.cos()

    assert [ops for name, ops in origins(fn, x) if name == "slice_scatter"] == [["mul"]]


def test_a_recomputed_op_stands_for_its_first_run(x):
    found = origins(lambda x: checkpoint(lambda t: t.exp().sin(), x, use_reentrant=False), x.requires_grad_())
    assert [ops[0] for name, ops in found if name == "exp"] == ["exp"] * 2


@contextlib.contextmanager
def unmarking(target, nth):
    """Torch loses the marks of one node."""
    create_node, seen = PythonKeyTracer.create_node, []

    def faulty(self, *args, **kwargs):
        node = create_node(self, *args, **kwargs)
        if node.target is target:
            seen.append(node)
            if len(seen) == nth:
                node.meta["custom"] = {}
        return node

    with mock.patch.object(PythonKeyTracer, "create_node", faulty):
        yield


@pytest.mark.parametrize("entry", ["compile", "make_fx"])
@pytest.mark.parametrize("equal_values", [False, True])
def test_each_run_of_a_line_is_judged_by_its_own_marks(x, entry, equal_values):
    def fn(x):
        results = [x]
        for marks in (MARK, {}, MARK):
            with annotate(marks):
                results.append(results[0 if equal_values else -1].sin())
        return results[1:]

    report = harness.check(fn, x, entry=entry, depth="trace")
    assert report.ok and report.coverage["marks"] == {"judged": 3, "total": 3}
    with unmarking(torch.ops.aten.sin.default, nth=3):
        (finding,) = harness.check(fn, x, entry=entry, depth="trace").findings
    assert (finding.check, finding.kind, finding.seen) == ("marks", "wrong", "no marks")


def test_the_ops_of_a_score_mod_are_judged():
    def fn(x):
        with annotate(MARK):
            return flex_attention(x, x, x, score_mod=lambda score, *_: score.tanh())

    report = harness.check(fn, torch.randn(1, 2, 8, 16), depth="trace")
    assert report.ok and report.coverage["marks"]["judged"] == report.coverage["marks"]["total"]


def test_a_value_that_is_saved_in_place_of_a_checkpoints_is_found(x, monkeypatch):
    def the_cosine(joint, *args, **kwargs):
        return list(joint.find_nodes(op="call_function", target=torch.ops.aten.cos.default))

    def fn(x):
        return checkpoint(lambda t: (t * 2).sin(), x, use_reentrant=False)

    assert harness.check(fn, x.requires_grad_(), depth="trace", partitioner="min_cut").ok
    monkeypatch.setattr(partitioners, "choose_saved_values_set", the_cosine)
    (finding,) = harness.check(fn, x, depth="trace", partitioner="min_cut").findings
    assert (finding.check, finding.kind) == ("saved", "checkpoint") and "`cos`" in finding.message


def test_a_rename_in_dynamo_leaves_marks_unjudged_and_says_so(x, monkeypatch):
    traces_a_body = tracing.traces_a_body
    monkeypatch.setattr(tracing, "traces_a_body", lambda tracer: traces_a_body(object()))
    report = harness.check(lambda x: decorated(x).cos(), x, depth="partition")
    assert not report.findings and report.coverage["marks"] == {"judged": 0, "total": 2}
    assert any("cannot follow this torch's Dynamo" in note and "'parent'" in note for note in report.notes)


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


def test_an_input_that_is_made_again_from_shared_memory_may_have_no_marks():
    def fn(whole, part):
        with annotate(MARK):
            whole.neg_()
            return part * 3

    whole = torch.randn(5, 4)
    with replayed_view_gains_a_mark():
        assert harness.check(fn, whole, whole[:, 1:], depth="trace").ok


def test_following_births_leaves_a_pass_free_to_hand_a_nodes_meta_on():
    births = Births(traces_users_code=True)
    with births.following():
        graph = make_fx(lambda x: x.sin())(torch.ones(2)).graph
        (sine,) = graph.find_nodes(op="call_function", target=torch.ops.aten.sin.default)
        cosine = graph.call_function(torch.ops.aten.cos.default, sine.args)
        sine.replace_all_uses_with(cosine, propagate_meta=True)
    assert cosine.meta == sine.meta
