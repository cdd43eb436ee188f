"""Of all small graphs, torch's pass gets wrong just those that a golden lists, each by a known bug."""

import pytest

from harness.core.files import write_file
from harness.known import lists
from harness.report.golden import accepting
from harness.report.terminal import finding_text
from suites import small_graphs
from suites.support import ROOT, is_excused, torch_release

LISTS = ROOT / "golden" / "small_graphs"


@pytest.mark.parametrize("size", small_graphs.SIZES)
def test_every_graph_of_size(size, flags, tally):
    graphs = list(small_graphs.all_of_size(size))
    wrong = small_graphs.wrong_ones(graphs, flags, lists.everything(ROOT))
    tally["small graphs"] += len(graphs)
    for graph, findings in wrong.items():
        new = [finding_text(each) for each in findings if not is_excused(each, tally)]
        assert findings and not new, "\n".join([graph.source, *new])
    if flags.given() or torch_release() != (2, 13) or size > 3:
        return  # the lists are of torch 2.13's own pass, and a longer one would not be read
    lines = [
        f"{graph}  # {', '.join(sorted({each.known or each.resembles for each in wrong[graph]}))}\n" for graph in wrong
    ]
    text, path = "".join([f"# {len(wrong)} of {len(graphs)} graphs\n", *lines]), LISTS / f"size_{size}.txt"
    if accepting():
        write_file(path, text)
    assert path.read_text(encoding="utf-8-sig") == text, "To accept that, run again with EXPECTTEST_ACCEPT=1."
