"""Motifs for the short cuts in Inductor's decompositions and lowerings, each of which is meant for the usual types."""

from harness.generate.motifs.motif import Motif

_WHOLE = {
    **dict.fromkeys("mn", "torch.randint(-128, 128, ({R}, {C})).to({INTEGER})"),
    "thin": "torch.randint(0, 100, (1, {C})).to({INTEGER})",
}
_HALF = dict.fromkeys("xy", "torch.randn({R}, {C}).to({HALF})")
_SPECIAL = dict.fromkeys("xy", "torch.randn({R}, {C}).round().div(torch.randn({R}, {C}).round())")
_COMPLEX = dict.fromkeys("xy", "torch.randn({R}, {C}, dtype=torch.{complex64|complex128})")

# fmt: off
SHORTCUTS = [
    Motif("join_with_an_empty_tensor",
          "torch.cat([x, {y, |x, |}y[:0].to({torch.float32|torch.float64|{dtype}})])", weight=2),
    Motif("product_as_a_sum", "{thin @ thin.t()|thin[None] @ thin.t()[None]|thin.t() @ thin|thin[0] @ thin[0]"
          "|torch.addmm(thin[:, :1], thin, thin.t())}", _WHOLE),
    Motif("thin_product_of_special_values",
          "torch.addmm(z[:1, :1], x[:1], y[:1].t(), beta={1|0}, alpha={1|0})", _SPECIAL),
    Motif("reduction_over_no_axis", "{x|mask|m}.{amax|amin|sum|any|all|mean}({[]|()|None|(0, 1)}, {False|True})"),
    Motif("reduction_into_a_type",
          "{x|m|mask}{|{unary}}.{sum|nansum|prod|mean|cumsum}({dim}, dtype={dtype})", weight=2),
    Motif("rounded_to_decimals", "(x * {1|1e4|1e30}).round(decimals={2|-2|12|-1})"),
    Motif("looked_up_by_a_number", "torch.bucketize({0.1|0.3|2**24 + 1}, edges, right={False|True})",
          {"edges": "torch.tensor([0, 0.1, 0.3, 2**24 + 1], dtype=torch.{float32|float64|float64})"}, weight=2),
    Motif("reduced_by_rows",
          "x.index_reduce({0|-2}, picks, y[picks], {'mean'|'amax'|'prod'}, include_self={True|False})"),
    Motif("many_terms_by_index",
          "x.new_zeros({R}, {C}).{index_add(0, many, y[many])|index_put((many,), y[many], True)"
          "|scatter_add(0, many[:, None].expand(-1, {C}), y[many])}", _HALF | {"many": "torch.randint(0, 2, (300,))"}),
    Motif("steps_between_floats", "{torch.nextafter(x, y)|x.frexp()|torch.ldexp(x, m - 50)|x.fmod(y)|x // y}", _HALF),
    Motif("whole_power", "(x * {1|30|1e-3}) ** {3|-2|-31|31|0|-0.5|0.5}"),
    Motif("one_op_on_special_values",
          "x.{angle|sign|relu|signbit|sinc|logit|sigmoid|frac|erfinv|log1p|expm1|asinh|atanh|lgamma|digamma|i0|tan}()",
          _SPECIAL, weight=2),
    Motif("two_special_values", "torch.{binary}(x, y)", _SPECIAL, weight=3),
    Motif("activation_of_special_values",
          "F.{silu|gelu|mish|softplus|hardswish|logsigmoid|softsign|hardshrink|elu|hardtanh|normalize}(x)", _SPECIAL),
    Motif("special_values_reduced",
          "x.{argmax|argmin|logsumexp|softmax|log_softmax|cummax|max|nanmean|any|std|norm|sort|logcumsumexp}({dim})",
          _SPECIAL, weight=2),
    Motif("special_values_pooled",
          "F.{max_pool1d(x, 2, 1, 1|adaptive_max_pool2d(x[None], 2|max_pool2d(x[None], 2}, return_indices=True)",
          _SPECIAL),
    Motif("special_values_blended",
          "{x.lerp(y, {0.3|1.0|0.0|-0.7})|x.addcmul(y, y, value=0)|x.add(y, alpha=0)|x.clamp(y, y + 1)"
          "|torch.isin(x, y[0])|x.isclose(y)|torch.bucketize(x, torch.arange(3.0))}", _SPECIAL, weight=2),
    Motif("one_op_on_whole_numbers",
          "m.{abs|neg|sign|square|relu|bitwise_not|sgn|signbit|reciprocal|logical_not|angle}(){.float()|.long()"
          "| // 3| > 9}",
          _WHOLE, weight=2),
    Motif("whole_numbers_and_a_number",
          "({m {comparison} {awkward}|m.clamp_{min|max}({awkward})|m {operator} {awkward}|m.add(n, alpha={100|-3})"
          "|m.masked_fill(mask, {awkward})|F.pad(m, (1, 1), value={awkward})|{awkward} - m}){|.double()}",
          _WHOLE, weight=4),
    Motif("whole_numbers_averaged",
          "F.{avg_pool2d(m[None].long(), 2)|avg_pool2d(m[None].long(), 3, 2, 1)|max_pool2d(m[None], 3, 2, 1)"
          "|interpolate(m[None, None], scale_factor=1.5, mode={'nearest'|'bilinear'})}", _WHOLE),
    Motif("narrow_range",
          "(torch.arange({C}, dtype={torch.int64|{narrow}|{narrow}}) {*|+|-} {9|100|120}){.float()| // 3| > 9|.abs()}",
          weight=2),
    Motif("complex_sum", "{x + y|x.add(y, alpha={2|1j})|x - y.conj()|x[0, 0] + y|x.conj() + y|x.real + y}", _COMPLEX),
    Motif("copy_of_a_view",
          "torch.{view_copy(x.t(), [{C}, {R}])|narrow_copy(x.t(), 0, 1, 2)|t_copy(x)|unfold_copy(x, 1, 2, 1)"
          "|diagonal_copy(x)|expand_copy(row, [2, {C}])|put(x.t(), rows, row[:2])|full_like(x.t()[::2], 2)}"),
    Motif("lists_of_tensors",
          "torch._foreach_{add([x, m], {number})|mul([x, m], [y, n])|lerp([x], [y], {number})|norm([x, y], {1|2|0})"
          "|div([x, m], {number})|clamp_min([x, m], {number})|pow([x, m], {number})|max([x, m])|sign([x, m])}",
          weight=2),
    Motif("sampled_on_a_grid",
          "F.grid_sample(image, image.permute(0, 2, 3, 1)[..., :2], {'bilinear'|'nearest'|'bicubic'}, "
          "{'zeros'|'border'|'reflection'}, {False|True})"),
]
# fmt: on
