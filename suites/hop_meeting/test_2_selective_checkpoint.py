"""With selective checkpointing the recomputed forward is smaller than the forward. Is a smaller region compiled?"""

from collections import Counter

from hypothesis import event

from suites.generated import for_programs
from suites.support import HOP_CASES, regression, report_on


def compiled(verdict, role, recomputed=False):
    return Counter(
        op.target
        for graph in verdict.graphs
        if graph.role == role
        for op in map(graph.ops.__getitem__, graph.region_of())
        if op.kind == "tensor" and op.target not in ("detach", "t") and (op.block is not None or not recomputed)
    )


def test_the_backward_compiles_only_what_is_recomputed():
    everything, some = (report_on(HOP_CASES / f"recompute_{name}.py") for name in ("all", "some"))
    assert everything.ok and some.ok
    assert (
        compiled(everything.verdict, "forward") == compiled(some.verdict, "forward") == Counter(exp=1, mm=1, sigmoid=1)
    )
    assert compiled(everything.verdict, "backward") - compiled(some.verdict, "backward") == Counter(mm=1)
    assert compiled(some.verdict, "backward", recomputed=True) == Counter(exp=1, sigmoid=1)


def test_the_mark_may_be_inside_the_checkpoint_too():
    report = report_on(regression("selective_checkpoint"))
    assert compiled(report.verdict, "backward", recomputed=True) == Counter(tanh=1, sigmoid=1)


@for_programs(20, entry="compile", partitioner="default", features=["matmul"], always=["selective"], max_ops=16)
def test_recomputed_ops_in_regions_are_a_subset_of_the_forwards(checked):
    again = compiled(checked.verdict, "backward", recomputed=True)
    event("recomputes a marked op", bool(again))
    assert not again - compiled(checked.verdict, "forward")
