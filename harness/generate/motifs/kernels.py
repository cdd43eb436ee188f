"""Motifs for the choices that lowerings and the code generator make by type, by size and by a constant."""

from harness.generate.motifs.motif import Motif

_SAME_INTEGERS = dict.fromkeys("mn", "torch.randint(1, 100, ({R}, {C}), dtype={INTEGER})")
_WINDOW = "{2|3}, {2|1|3}, {0|1}"

# fmt: off
KERNELS = [
    Motif("reduction", "x{reduced}", weight=3),
    Motif("reduction_of_integers",
          "m{|.sub(50)|.neg()}.{amax|amin|argmax|argmin|sum|prod|max|min|any}({|{dim}})", weight=3),
    Motif("reduction_of_a_view", "x{view}{|{unary}}{reduced}", weight=2),
    Motif("reduction_of_a_result", "(x{unary} {operator} y){reduced}"),
    Motif("reduction_of_truths", "{mask|(x > 1)}.{sum|any|all|amax|amin|prod|max|cumsum}({dim})"),
    Motif("position_of_an_extreme", "{x|x.t()|image.transpose(1, 3)|x.round()|(s + t.t())}.{argmax|argmin}({|{dim}})"),
    Motif("long_reduction", "long.{reduction}({|dim=0|dim=1})", {"long": "torch.randn({2, 4099|4099, 2|70, 70})"}),
    Motif("two_reductions", "p = x{unary}; p{reduced}, p{reduced}"),
    Motif("moments", "torch.{var|std|var_mean|std_mean}(x, {dim}, correction={1|0|0.5|{C}|99})"),
    Motif("norm", "torch.linalg.vector_norm(x, {2|1|0|-1|3|0.5|torch.inf|-torch.inf}, {dim})"),
    Motif("running", "x.{cumsum|cumprod|cummax|cummin|logcumsumexp}({dim})"),
    Motif("ordered", "x.{sort({dim})|argsort(dim={dim}, stable=True)|topk(2, {dim})[0]|median({dim})[0]|aminmax()}"),
    Motif("op_of_two", "torch.{binary}(x, {y|row|y[0, 0]|m|mask})", weight=4),
    Motif("op_with_a_number", "{x {operator} {number}|{number} {operator} x|x ** {number}|{number} ** x}", weight=4),
    Motif("compared_with_a_number", "{x|m|x{unary}} {comparison} {number}", weight=2),
    Motif("integers_that_wrap", "(m {*|+|-} {n|100|3}){ // 3| > 50|.float()|.long()| % 7|.abs()| >> 1| / 2|.sum(1)}",
          _SAME_INTEGERS, weight=3),
    Motif("integer_division", "torch.{floor_divide|remainder|fmod|gcd|lcm|true_divide}({m|-m|m - 50}, {n|-n|7|-1})"),
    Motif("bits", "{m|-m|~m} {&|^|<<|>>} {n % 7|3|7}"),
    Motif("integer_power", "{m ** {2|3|0|9|40}|m ** (n % 4)|2 ** (n % 40)|(m - 50) ** (n % 3 - 1)}"),
    Motif("truths_as_numbers",
          "({mask + (x > 0)|mask * {number}|mask + {number}|~mask|mask.abs()}){.float()|.sum(1)|}"),
    Motif("cast_in_a_chain", "x{unary}.to({dtype}){unary}", weight=3),
    Motif("clamped",
          "{x.clamp({-1|{number}}, {number})|x.clamp(y, z)|F.hardtanh(x, -1, {number})|x.clamp_max({number})}"),
    Motif("chosen", "{torch.where(mask, {x|{number}}, {y|m|{number}})|x.masked_fill(mask, {number})}{unary}", weight=2),
    Motif("finite", "x.{nan_to_num|isfinite|isinf|signbit|sgn|frexp|frac|logit|sinc|erfinv|reciprocal|rsqrt}()"),
    Motif("activation",
          "F.{softplus(x, {2|-1|0.5}, {1|20})|threshold(x, {number}, {number})|celu(x, {2.0|-0.5})"
          "|softshrink(x, {0.5|0})"
          "|leaky_relu(x, {number})|hardsigmoid(x)|prelu(x, row[:1])|glu(image, 1)|relu6(x)|tanhshrink(x)|selu(x)}"),
    Motif("op_of_three", "torch.{addcmul|addcdiv|lerp}(x, y, z)"),
    Motif("scaled_product",
          "torch.{addmm(y, x, s|addmv(y[:, 0], x, row|baddbmm(cube, cube, cube|addr(s, row, row"
          "|addmm(y[:1], x[:1], s}, "
          "beta={number}, alpha={number})", weight=2),
    Motif("thin_product",
          "{x[:1] @ s[:, :1]|x[:, :1] @ s[:1]|row @ row|x @ row|cube[:, :1] @ cube[..., :1]|x[:, :0] @ s[:0]}"),
    Motif("joined", "torch.{cat|stack}([x{unary}, {y|m|y[:0]|mask|torch.zeros(0)}], {dim}){unary}", weight=2),
    Motif("padded",
          "F.pad(x{unary}, ({1|-1|0|2}, {2|-2|0}), {value={number}|mode='reflect'|mode='replicate'}){|{reduced}}",
          weight=2),
    Motif("rearranged",
          "x{unary}{.roll({1|-7|99})|.repeat(2, 2)|.triu({1|-1|99})|.rot90()|.diag_embed(1)|.diff()}{|{view}}"),
    Motif("reshaped_twice", "x{view}.reshape(-1){.flip(0)|[1::2]|.repeat(2)|.roll(3)}{unary}"),
    Motif("read_by_index",
          "x{unary}{[picks]|[picks - 2]|[:, picks]|[picks, picks]|.gather(0, spread)|.take(picks - 2)}"),
    Motif("reduced_by_index",
          "x.scatter_reduce(0, spread, y, {'sum'|'prod'|'mean'|'amax'|'amin'}, include_self={True|False})"),
    Motif("written_by_a_mask",
          "p = x{unary}; p[{mask|mask[:, 0]}] {=|=|+=} {{number}|y[0, 0]}; p", settings={"entry": "compile"}),
    Motif("looked_up", "torch.{bucketize(x, row.sort()[0]|searchsorted(row.sort()[0], x}, right={False|True})"),
    Motif("max_pool",
          f"F.max_pool2d(image, {_WINDOW}, {{1|2}}, ceil_mode={{False|True}}, return_indices={{False|True}})"),
    Motif("average_pool", f"F.avg_pool2d(image, {_WINDOW}, {{False|True}}, {{True|False}}, {{None|3}})"),
    Motif("adaptive_pool", "F.adaptive_{avg|max}_pool2d(image, ({2|3|1|5}, {4|1|7}))"),
    Motif("resampled",
          "F.interpolate(image, {size=({5|1|9}, {7|1|13})|scale_factor={1.5|0.7|2}}, "
          "mode={'nearest'|'nearest-exact'|'bilinear'|'bicubic'|'area'|'bilinear', align_corners=True})"),
    Motif("convolved", "F.conv2d(image{unary}, kernel, padding={1|0|'same'}){unary}{|.flatten(1)}",
          {"kernel": "torch.randn(4, 4, {3, 3|1, 1|2, 2})"}),
    Motif("normalized",
          "F.{layer_norm(x, [{C}])|group_norm(image, 2)|normalize(x, {2|1})|instance_norm(image)|rms_norm(x, [{C}])}"),
    Motif("loss",
          "F.{cross_entropy(x, column[:, 0], {None|row.abs()}, ignore_index={0|-100}|nll_loss(x, column[:, 0], row"
          "|kl_div(x, y.relu()|huber_loss(x, y|smooth_l1_loss(x, y, beta={0.0|0.5}|soft_margin_loss(x, y"
          "|binary_cross_entropy_with_logits(x, y.sigmoid()}, reduction={'mean'|'sum'|'none'})"),
    Motif("fused_attention",
          "F.scaled_dot_product_attention(cube, cube.flip(0), cube.sin(), {None|cube[0] > 1"
          "|cube[0]}, scale={None|0.0|-1.0})"),
    Motif("complex_numbers",
          "p = torch.complex(x, y); {p + p.conj()|p.conj().imag|p * 2 + 1|(p + x).real|p.angle()|p.t() + p.t()}"),
]
# fmt: on
