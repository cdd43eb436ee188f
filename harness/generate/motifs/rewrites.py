"""A motif for each of Inductor's rewrite rules but attention's, or the reason why there is none."""

from harness.generate.motifs.motif import Motif

_QUANTIZED = """
import torch.ao.quantization.fx._decomposed

QUANTIZED = torch.ops.quantized_decomposed


def widened(t, scale=0.5, zero={3|0|128}):
    return QUANTIZED.dequantize_per_tensor(t, scale, zero, 0, 255, torch.uint8)


def narrowed(t, scale={0.5|0.5|0.25}, zero={3|0|128}):
    return QUANTIZED.quantize_per_tensor(t, scale, zero, 0, 255, torch.uint8)
"""
_BYTES = dict.fromkeys("mn", "torch.randint(0, 256, (2, 4, 4, 6), dtype=torch.uint8)")
_WITH_DRAWS = {"entry": "compile"}

# fmt: off
REWRITES = [
    Motif("view_to_the_same_shape", "x{unary}.view({R}, {-1|{C}}) + y", fires="joint_graph.pointless_view"),
    Motif("view_and_back", "x{unary}.view(-1).view({R}, {C}) + y", fires="joint_graph.pointless_view_pair"),
    Motif("permute_and_back", "cube.permute({1, 2, 0|-2, -1, 0}).permute({2, 0, 1|1, 2, 0|-1, 0, 1}) + 1",
          fires="joint_graph.pointless_permute_pair"),
    Motif("two_casts", "x.to({torch.float64|{dtype}}).to({torch.float16|{dtype}})", weight=2,
          fires="joint_graph.pointless_convert"),
    Motif("scatter_into_a_constant",
          "torch.full(({R}, {C}), {typed}).scatter({1|-1}, column, {1|0.0|{number}})", weight=3,
          fires="joint_graph.scatter_upon_const_tensor"),
    Motif("softmax_of_a_product", "(x * {{number}|y[:, :1]|row|m[:, :1]}).{softmax|log_softmax}({dim})",
          fires="joint_graph.mul_softmax_pattern"),
    Motif("softmax_of_a_quotient", "(x / {{number}|y[:, :1]|row|m[:, :1]}).{softmax|log_softmax}({dim})",
          fires="joint_graph.div_softmax_pattern"),
    Motif("maximum_taken_from_a_product", "p = x {*|/} {number}; p - p.amax({dim}, keepdim={True|False})"),
    Motif("some_rows_at_random", "order = torch.randperm(len(x))[:2]; x[order], order", settings=_WITH_DRAWS),
    Motif("all_rows_at_random", "order = torch.randperm(len(x)); x[order], order",
          fires="misc_patterns.randperm_index_full_pattern", settings=_WITH_DRAWS),
    Motif("sum_into_some_rows_at_random", "order = torch.randperm(len(x))[:2]; x.index_add(0, order, pair), order",
          {"pair": "torch.randn(2, {C})"}, settings=_WITH_DRAWS),
    Motif("sum_into_all_rows_at_random", "order = torch.randperm(len(x)); x.index_add(0, order, y), order",
          fires="misc_patterns.randperm_index_add_full_pattern", settings=_WITH_DRAWS),
    Motif("running_sum_of_a_constant", "torch.full(({R}, {C}), {typed}).cumsum({dim})", weight=2,
          fires="post_grad.pointless_cumsum_replacement"),
    Motif("join_with_its_own_start", "p = torch.cat([x, y], 1); torch.cat([p, p[:, 0:{3|-2|{C} + 1|0}]], 1)",
          fires="post_grad.cat_slice_cat"),
    Motif("split_and_join", "torch.cat(x.split([1, x.shape[{DIM}] - 1], {DIM}), {DIM}){.sin()||}", weight=3,
          fires="post_grad.splitwithsizes_cat_replace"),
    Motif("join_and_split", "a, b = torch.cat([x, y], 1).split([{C}, {C}], {1|-1}); a{.sin()|}, b{.cos()|}", weight=2,
          fires="post_grad.cat_splitwithsizes_replace"),
    Motif("product_plus_a_tensor", "{x @ s + y|y + x @ s|x @ s + row|x @ s + y[0, 0]|x @ s - y}", weight=3,
          fires="post_grad.addmm"),
    Motif("sum_of_two_products", """
        with annotate(dict(compile_with_inductor=dict(inductor_configs=dict(TUNED)))):
            p = x @ s + y @ t
        p
    """, definition="TUNED = dict(max_autotune_gemm=True, max_autotune_gemm_backends='ATEN')",
          fires="post_grad.mm_plus_mm"),
    Motif("maximum_of_rows_and_of_all",
          "torch.{amax|amin}(big, [{dim}], {True|False}), {big.max()|big.amax()|big.min()|big.amin()}",
          {"big": "torch.randn(64, 67)"}, fires="post_grad.reuse_partial"),
    Motif("one_over_a_root", "x.abs().sqrt().reciprocal()", fires="post_grad.reciprocal_sqrt_to_rsqrt"),
    Motif("variance_and_its_root", "x.var({DIM}), x.std({DIM})"),
    Motif("product_with_weights_in_bytes", "F.linear(half, weight.to(half.dtype)) * scales",
          {"half": "torch.randn({2, 4|4}, 32).bfloat16()", "scales": "torch.rand({16|16|1|4, 1}).bfloat16()",
           "weight": "torch.randint(-9, 9, (16, 32), dtype=torch.int8)"}, fires="quantization.woq_int8"),
    Motif("quantized_join", "narrowed(torch.cat([widened(m), widened(n, {0.5|0.25})], {dim}))", _BYTES,
          "quantization.qcat", _QUANTIZED),
    Motif("quantized_reshape", "narrowed(widened(m).reshape(8, -1))", _BYTES, definition=_QUANTIZED),
    Motif("quantized_pool", "narrowed(F.max_pool2d(widened(m), {2|3}, {2|1}))", _BYTES, "quantization.qmaxpool2d",
          _QUANTIZED),
]
# fmt: on

_ON_A_GPU = "It changes a graph only on a GPU."
WITHOUT_A_MOTIF = {
    "post_grad.merge_std_var": "It is off by default, and older versions refuse the config that turns it on.",
    **dict.fromkeys(
        ("misc_patterns.randperm_index_pattern", "misc_patterns.randperm_index_add_pattern"),
        "The motifs with a slice of a permutation do not make it fire in a region. The cause is not known.",
    ),
    "quantization.qreshape": "In a region an earlier pass has moved the reshape in front of the dequantization.",
    **dict.fromkeys(
        (f"fuse_attention._sfdp_pattern_{number}" for number in (3, 4, 6, 8, 10, 12, 16, 17, 25, 26, 27, 28)),
        "It differs from another rule only by a dropout, which it matches in a joint graph. A region has none.",
    ),
    **dict.fromkeys(("joint_graph.fix_iota_device", "joint_graph.bmm_to_mm"), _ON_A_GPU),
    **dict.fromkeys(("pad_mm.mm_pattern", "pad_mm.bmm_pattern", "pad_mm.addmm_pattern"), _ON_A_GPU),
    **dict.fromkeys(("post_grad.unfuse_bias_add_to_pointwise", "post_grad.prepare_softmax_pattern"), _ON_A_GPU),
    **dict.fromkeys(("post_grad.unfuse_bias_baddbmm_to_pointwise", "post_grad._fuse_addcdiv_to_fma"), _ON_A_GPU),
    **dict.fromkeys(("post_grad._replace_quack_symmetric_mm", "post_grad._fold_scaled_mm_output_scale"), _ON_A_GPU),
    **dict.fromkeys(
        (
            *(f"quantization.{name}" for name in ("qconv", "qconv_binary", "qlinear", "qlinear_binary")),
            "mkldnn_fusion.fn",
        ),
        "It needs weights that freezing has packed, and a region's weights are inputs.",
    ),
}
