"""Real architectures go forward and backward through each entry point, under torch's pass and ours."""

import itertools
from unittest import mock

import pytest
import torch

import harness
from harness.core.names import ENTRIES
from harness.reference import scope
from suites.support import REFERENCE, torch_release

transformers = pytest.importorskip("transformers", reason="needs the extra `models`")

from suites.models import architectures  # noqa: E402

# A module that must end up in a region, and one that must not.
EXPECTED = {
    "gpt2": ("transformer.h.1.mlp", "transformer.h.1.attn"),
    "llama": ("model.layers.1.layer.mlp", "model.layers.1.layer.self_attn"),
    "mixtral": ("model.layers.1.mlp.gate", "model.layers.1.mlp.experts"),
    "pipeline": ("transformer.h.1", "lm_head"),
}
# The known findings that cost a model some of its marks. Any other is a failure.
LOST_MARKS = {("llama", "make_fx"): {"make_fx_recompute"}}
# On torch 2.11 a selective checkpoint takes any `make_fx` for AOTAutograd: it saves every op, and recomputes none.
RECOMPUTES = torch_release() > (2, 11)
RUNS = [
    pytest.param("gpt2", "compile", None, "inductor", marks=pytest.mark.nightly),
    pytest.param("gpt2", "compile", REFERENCE, "inductor"),
]
for name, entry, compiler in itertools.product(EXPECTED, ENTRIES, (None, REFERENCE)):
    in_ci = compiler is None and (name == "gpt2" or entry == "compile")
    RUNS.append(pytest.param(name, entry, compiler, "partition", marks=[] if in_ci else [pytest.mark.nightly]))


def plain_calls(*args, **options):
    """Without the ways of calling that compile a model four more times."""
    with mock.patch("harness.examine.other_ways", return_value={}):
        return harness.check(*args, **options)


@pytest.mark.parametrize(
    ("name", "entry", "compiler", "depth"), RUNS, ids=lambda v: {None: "torch", REFERENCE: "reference"}.get(v)
)
def test_model(name, entry, compiler, depth, flags, tally):
    torch.manual_seed(0)
    options = {"compiler": flags.compiler or compiler, "entry": entry, "depth": flags.depth or depth}
    # Attention in transformers sets a context variable, which Dynamo otherwise refuses inside a checkpoint.
    config = {"torch._dynamo.config.skip_fwd_side_effects_in_bwd_under_checkpoint": True}
    model = getattr(architectures, name)()
    check = harness.check if (depth, compiler) == ("inductor", None) else plain_calls
    report = check(model, **architectures.tokens(), config=config, **options).raise_for_findings(allow_known=True)
    tally.update({f"known {each.known}" for each in report.findings})
    if raised := [each.known for each in report.findings if each.check == "runs"]:
        assert raised == ["export_misses_builtins"]
        pytest.xfail("this torch cannot export what transformers returns")
    if options["compiler"] == REFERENCE:
        assert not [each for each in report.findings if each.stage in ("pass", "inductor")], report
    lost = [each.known for each in report.findings if each.check == "marks"]
    assert set(lost) == (LOST_MARKS.get((name, entry), set()) if RECOMPUTES else set())
    if options["depth"] != "trace":
        # Where recomputed ops take their neighbours' marks, more is compiled than was marked.
        left_out = [] if (name, entry) in LOST_MARKS else EXPECTED[name][1]
        report.expect(compiled=EXPECTED[name][0], not_compiled=left_out)
        assert report.verdict.count("backward", "step")


@pytest.mark.parametrize("name", ["transformer", "mamba", "resnet"])
def test_nearly_every_ops_marks_are_judged(name):
    torch.manual_seed(0)
    model, x = architectures.blocks()[name]
    verdict = plain_calls(model, x.requires_grad_(), depth="trace").verdict
    marks = verdict.coverage["marks"]
    assert verdict.holds and [graph.role for graph in verdict.graphs] == ["forward", "backward"]
    assert marks["judged"] >= 0.95 * marks["total"] > 50


@pytest.mark.pretrained
def test_pretrained_distilgpt2(regional_check):
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
    ids = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")(
        "A region is a region.", return_tensors="pt"
    ).input_ids
    scope(architectures.MARK)(model, "transformer.h.*.mlp")
    report = regional_check(model, input_ids=ids, labels=ids, use_cache=False)
    assert report.expect(forward=6, compiled="transformer.h.5.mlp", not_compiled="lm_head").ok
