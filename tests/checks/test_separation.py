"""Why two regions cannot be one, on graphs made by hand."""

import pytest

from harness.core.graphs import Graph, Op, Region, Request
from harness.core.separation import Separation

PLAIN = Request()


def op(index, *inputs, request=PLAIN, **fields):
    return Op(
        index, f"op{index}", "tensor", f"op{index}", "", inputs, "", {}, request, fields.pop("body", ""), **fields
    )


def graph_of(*ops, regions):
    """Op 0 is the graph's input."""
    given = Op(0, "x", "input", "x", "", (), "", {}, None, "")
    return Graph("forward", [given, *ops], [Region(list(each), {}) for each in regions])


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        (op(3, 1), None),
        (op(3, 0), None),
        (op(3, 2), "a path between them"),
        (op(3, 1, request=Request("1")), "another id"),
        (op(3, 1, request=Request(None, (("max_autotune", "True"),))), "other configs"),
        (op(3, 0, body="true_graph"), "different bodies of higher-order ops"),
        (op(3, 1, request=None), "no marked op"),
    ],
)
def test_the_reason(second, reason):
    separation = Separation(graph_of(op(1, 0), op(2, 1, request=None), second, regions=[[1], [3]]))
    assert separation.reason(0, 1) == separation.reason(1, 0) == reason


def test_an_effect_between_two_regions_keeps_them_apart():
    graph = graph_of(op(1, 0), op(2, 0, request=None, effect="write"), op(3, 0), regions=[[1], [3]])
    assert Separation(graph).reason(0, 1) == "the order of effects"
    assert Separation(graph).candidates() == []


def test_checkpointed_blocks_keep_regions_apart():
    graph = graph_of(op(1, 0, block=1), op(2, 1, block=2), regions=[[1], [2]])
    assert Separation(graph).reason(0, 1) == "different checkpointed blocks"


def test_a_path_may_lead_through_a_region_whose_ops_are_not_connected():
    """Once ops 2 and 3 are one region, it both reads the first region and feeds the last."""
    other = Request("other")
    ops = op(1, 0), op(2, 1, request=other), op(3, 0, request=other), op(4, 3)
    assert Separation(graph_of(*ops, regions=[[1], [2, 3], [4]])).reason(0, 2) == "a path between them"
    assert Separation(graph_of(*ops, regions=[[1], [2], [3], [4]])).reason(0, 3) is None


def test_the_op_between_is_the_first_on_the_path():
    ops = op(1, 0), op(2, 0, request=None), op(3, 1, request=None), op(4, 3, request=None), op(5, 2, 4)
    assert Separation(graph_of(*ops, regions=[[1], [5]])).between(0, 1).index == 3
