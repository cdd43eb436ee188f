"""The table of ops. A new op is one row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.generate import definitions, shapes


@dataclass(frozen=True)
class Op:
    """One way to compute a value.

    `template` is source, with {0}, {1}, ... for operands and {name} for one of `choices` or a parameter
    of the shape rule. `operands` has a letter for each: f any float, s a small one (at most 5), p a positive
    one, u one inside (-1, 1), i an integer, b a boolean, n a Python int, w a tensor that may be written.
    """

    name: str
    template: str
    operands: str = "f"
    shape: shapes.Rule = shapes.same
    # The largest magnitude of the result: a number, or a function of the operands' largest.
    bound: float | Callable[[float], float] = lambda largest: largest
    feature: str = "pointwise"
    choices: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    dtypes: tuple[str | None, ...] = ()  # of each result; None or nothing for the first operand's
    positive: bool = False
    sums: bool = False  # the bound grows with the number of terms
    view: bool = False  # the result may share the first operand's memory
    saves: bool = True  # autograd may keep its operands or result, which rules out later writes to them
    definition: str = ""  # source that the template needs, such as a custom op


def twice(largest: float) -> float:
    return 2 * largest + 2


def squared(largest: float) -> float:
    return largest * largest + largest


def unary(name: str, bound: Any = twice, operands: str = "f", owner: str = "torch", **more: Any) -> Op:
    return Op(name, f"{owner}.{name}({{0}})", operands, bound=bound, **more)


def reduction(name: str, rule: shapes.Rule, feature: str = "reduction", **more: Any) -> Op:
    return Op(name, f"torch.{name}({{0}}, {{dim}}, keepdim={{keep}})", shape=rule, feature=feature, **more)


def view(name: str, template: str, rule: shapes.Rule, feature: str = "views") -> Op:
    return Op(name, template, shape=rule, feature=feature, view=True, saves=False)


def write(name: str, template: str, operands: str = "wf", rule: shapes.Rule = shapes.nothing, **more: Any) -> Op:
    return Op(name, template, operands, rule, **{"bound": twice, "feature": "inplace", "saves": False, **more})


def group(feature: str, *rows: Op) -> list[Op]:
    return [Op(**{**vars(row), "feature": feature}) for row in rows]


SCALAR = {"c": (2, 0.5, -1.5, 3, 1, 0.1)}
BOOL, INT, SIZE = ("bool",), ("int64",), ("size",)
ROWS = shapes.Rule(shapes.nothing.plan, ranks=(1, 4), least=2)
TABLE = shapes.Rule(shapes.same.plan, (2, 2), 2, 600, static=True)
LOSS = shapes.Rule(shapes.total_of_some.plan, (2, 2), 2, 600, static=True)
SEQUENCES = shapes.Rule(shapes.matrices.plan, (2, 4), 2, 600)

# fmt: off
OPS: list[Op] = [
    unary("sin", 1), unary("cos", 1), unary("tanh", 1), unary("sigmoid", 1), unary("relu"),
    unary("neg", saves=False), unary("abs"), unary("exp", 150, "s"), unary("exp2", 32, "s"),
    unary("expm1", 150, "s"), unary("log", 5, "p"), unary("log2", 7, "p"), unary("log1p", 5, "p"),
    unary("sqrt", 7, "p", positive=True), unary("rsqrt", 2, "p"), unary("reciprocal", 2, "p"),
    unary("erf", 1), unary("erfc", 2), unary("atan", 2), unary("asin", 2, "u"), unary("acos", 4, "u"),
    unary("atanh", 2, "u"), unary("tan", 2, "u"), unary("sinh", 75, "s"), unary("cosh", 75, "s", positive=True),
    unary("square", squared), unary("floor"), unary("ceil"), unary("round"), unary("sign", 1),
    unary("clone", saves=False), unary("nan_to_num"), unary("trunc"), unary("asinh"), unary("sinc", 1),
    *(unary(name, owner="F") for name in ("gelu", "silu", "softplus", "elu", "mish", "hardswish", "logsigmoid")),
    Op("add", "{0} + {1}", "ff", bound=twice, saves=False),
    Op("sub", "{0} - {1}", "ff", bound=twice, saves=False),
    Op("mul", "{0} * {1}", "ff", bound=squared),
    Op("div", "{0} / {1}", "fp", bound=twice),
    Op("maximum", "torch.maximum({0}, {1})", "ff"),
    Op("minimum", "torch.minimum({0}, {1})", "ff"),
    Op("atan2", "torch.atan2({0}, {1})", "fp", bound=2),
    Op("hypot", "torch.hypot({0}, {1})", "fp", bound=twice, positive=True),
    Op("logaddexp", "torch.logaddexp({0}, {1})", "ff", bound=twice),
    Op("copysign", "torch.copysign({0}, {1})", "fp"),
    Op("xlogy", "torch.xlogy({0}, {1})", "sp", bound=25),
    Op("lerp", "torch.lerp({0}, {1}, {2})", "ffu", bound=lambda m: 3 * m),
    Op("add_scalar", "{0} + {c}", bound=lambda m: m + 3, choices=SCALAR, saves=False),
    Op("mul_scalar", "{0} * {c}", bound=lambda m: 3 * m, choices=SCALAR, saves=False),
    Op("div_scalar", "{0} / {c}", bound=lambda m: 10 * m, choices=SCALAR, saves=False),
    Op("rsub", "{c} - {0}", bound=lambda m: m + 3, choices=SCALAR, saves=False),
    Op("pow", "{0} ** {c}", "s", bound=125, choices={"c": (2, 3)}),
    *group("broadcast",
        Op("add_broadcast", "{0} + {1}", "ff", shapes.broadcast, twice, saves=False),
        Op("mul_broadcast", "{1} * {0}", "ff", shapes.broadcast, squared),
        Op("div_broadcast", "{0} / {1}", "fp", shapes.broadcast, twice),
    ),
    *group("keywords",
        Op("add_alpha", "torch.add({0}, {1}, alpha={c})", "ff", bound=lambda m: 4 * m, choices=SCALAR),
        Op("sub_alpha", "torch.sub({0}, {1}, alpha={c})", "ff", bound=lambda m: 4 * m, choices=SCALAR),
        Op("addcmul", "torch.addcmul({0}, {1}, {2}, value={c})", "sss", bound=80, choices=SCALAR),
        Op("div_rounding", "torch.div({0}, {1}, rounding_mode={m})", "fp", bound=twice,
           choices={"m": ('"floor"', '"trunc"')}),
        Op("gelu_tanh", "F.gelu({0}, approximate={m})", choices={"m": ('"tanh"', '"none"')}),
        Op("leaky_relu", "F.leaky_relu({0}, negative_slope={c})", choices={"c": (0.2, 0.5)}),
        Op("clamp", "torch.clamp({0}, min={a}, max={b})", bound=2, choices={"a": (-0.5, -1), "b": (0.7, 2)}),
        Op("round_decimals", "torch.round({0}, decimals={d})", bound=twice, choices={"d": (1, 2)}),
        Op("sum_dtype", "torch.sum({0}, dtype=torch.float64)", "f", shapes.total, dtypes=("float64",), sums=True),
        Op("var_correction", "torch.var({0}, {dim}, correction={c}, keepdim={keep})", "f", shapes.reduced(least=3),
           lambda m: 4 * m * m, choices={"c": (0, 1, 2)}),
        Op("addmm", "torch.addmm({0}, {0} @ {1}.transpose(-1, -2), {1}, beta={c}, alpha=0.5)", "ss",
           shapes.Rule(shapes.matrices.plan, (2, 2), 1, 600, keeps_shape=True), 75, choices=SCALAR, sums=True),
    ),
    reduction("sum", shapes.reduced(), sums=True, saves=False), reduction("mean", shapes.reduced(least=1)),
    reduction("amax", shapes.reduced(least=1)), reduction("amin", shapes.reduced(least=1)),
    reduction("logsumexp", shapes.reduced(least=1), bound=twice),
    reduction("std", shapes.reduced(least=3), bound=twice),
    reduction("prod", shapes.reduced(least=1), operands="u"),
    *group("reduction",
        Op("sum_all", "{0}.sum()", "f", shapes.total, sums=True, saves=False),
        Op("mean_all", "{0}.mean()", "f", shapes.total_of_some),
        Op("vector_norm", "torch.linalg.vector_norm({0})", "p", shapes.total, sums=True),
        Op("mse_loss", "F.mse_loss({0}, {1})", "ss", shapes.total_of_some, 100),
        Op("cumsum", "torch.cumsum({0}, {dim})", "f", shapes.along, sums=True),
        Op("cumprod", "torch.cumprod({0}, {dim})", "u", shapes.along),
        Op("logcumsumexp", "torch.logcumsumexp({0}, {dim})", "s", shapes.along, 12),
        Op("normalize", "F.normalize({0}, dim={dim})", "p", shapes.along, 1),
        Op("soft_labels", "F.cross_entropy({0}, {1})", "su", shapes.Rule(shapes.total.plan, (2, 3), 1), 15, sums=True),
        Op("softmax", "torch.softmax({0}, {dim})", "f", shapes.along, 1),
        Op("log_softmax", "torch.log_softmax({0}, {dim})", "f", shapes.along, twice),
        Op("layer_norm", "F.layer_norm({0}, {0}.shape[-1:], {1}, {2})", "fss", shapes.normalized, 40),
        Op("rms_norm", "F.rms_norm({0}, {0}.shape[-1:], {1})", "fs", shapes.normalized, 40),
        Op("avg_pool", "F.avg_pool1d({0}, 2)", "f", shapes.pooled),
        Op("max_pool", "F.max_pool1d({0}, 2)", "f", shapes.pooled),
    ),
    *group("matmul",
        Op("matmul", "{0} @ {1}", "ss", shapes.product, squared, sums=True),
        Op("linear", "F.linear({0}, {1}, {2})", "sss", shapes.linear, squared, sums=True),
        Op("gram", "{0} @ {1}.transpose(-1, -2)", "ss", shapes.gram, squared, sums=True),
        Op("sandwich", "{0} @ ({0}.transpose(-1, -2) @ {1})", "ss",
           shapes.Rule(shapes.matrices.plan, (2, 3), 1, 600, keeps_shape=True), 125, sums=True),
        Op("einsum", 'torch.einsum("...ij,...kj->...ik", {0}, {1})', "ss", shapes.gram, squared, sums=True),
        Op("outer", "torch.outer({0}, {1})", "ff", shapes.outer, squared),
        Op("conv1d", "F.conv1d({0}, {1}, padding=1)", "ss", shapes.convolved, squared, sums=True),
        Op("attention", "F.scaled_dot_product_attention({0}, {1}, {2}, is_causal={c})", "sss",
           shapes.Rule(shapes.matrices.plan, (2, 4), 2, 600), choices={"c": (False, True)}),
    ),
    view("transpose", "{0}.transpose(-1, -2)", shapes.transposed),
    view("permute", "{0}.permute{order}", shapes.rotated),
    view("flatten", "{0}.flatten(0, 1)", shapes.merged),
    view("unsqueeze", "{0}.unsqueeze({dim})", shapes.unsqueezed),
    view("expand", "{0}.expand(2, *{0}.shape)", shapes.expanded),
    view("select", "{0}.select({dim}, 0)", shapes.selected),
    view("slice", "{0}[1:]", shapes.resized(lambda n: [shapes.combine(n, "-", 1)], least=2)),
    view("slice_step", "{0}[::2]", shapes.resized(lambda n: [shapes.combine(shapes.combine(n, "+", 1), "//", 2)])),
    view("diagonal", "{0}.diagonal()", shapes.diagonal),
    view("contiguous", "{0}.contiguous()", shapes.same),
    view("view_as", "{0}.view_as({0})", shapes.same),
    view("slice_empty", "{0}[:0]", shapes.resized(lambda n: [0]), "empty"),
    view("detach", "{0}.detach()", shapes.same, "detach"),
    view("split", "{0}.split([1, {0}.shape[0] - 1])",
         shapes.resized(lambda n: [1, shapes.combine(n, "-", 1)], 2), "several"),
    *group("movement",
        Op("cat", "torch.cat([{0}, {1}], {dim})", "ff", shapes.joined, saves=False),
        Op("stack", "torch.stack([{0}, {1}], {dim})", "ff", shapes.stacked, saves=False),
        Op("flip", "torch.flip({0}, [{dim}])", "f", shapes.along, saves=False),
        Op("roll", "torch.roll({0}, {c}, {dim})", "f", shapes.along, choices={"c": (1, 2, -1)}),
        Op("tril", "torch.tril({0}, {c})", "f", shapes.matrices, choices={"c": (0, 1, -1)}),
        Op("slice_scatter", "{0}.slice_scatter({1}[1:], 0, 1)", "ff",
           shapes.Rule(shapes.same.plan, (1, 4), 2, keeps_shape=True)),
        Op("rotate_half", "torch.cat([-{0}[1:], {0}[:1]])", "f",
           shapes.Rule(shapes.same.plan, (1, 4), 2, keeps_shape=True)),
        Op("repeat", "{0}.repeat_interleave(2, 0)", "f", shapes.resized(lambda n: [shapes.combine(n, "*", 2)], 1, 600)),
        Op("pad", "F.pad({0}.movedim(0, -1), (1, 1)).movedim(-1, 0)", "f",
           shapes.resized(lambda n: [shapes.combine(n, "+", 2)], 1)),
    ),
    reduction("max", shapes.reduced(2, 1), "several", dtypes=(None, "int64")),
    reduction("var_mean", shapes.reduced(2, 3), "several", bound=lambda m: 4 * m * m),
    *group("several",
        Op("sort", "torch.sort({0}, dim={dim}, stable=True)", "f", shapes.along_twice, dtypes=(None, "int64")),
        Op("cummax", "torch.cummax({0}, {dim})", "f", shapes.along_twice, dtypes=(None, "int64")),
        Op("foreach_mul", "torch._foreach_mul([{0}, {1}], {c})", "ff", shapes.pair, lambda m: 3 * m, choices=SCALAR),
        Op("topk", "torch.topk({0}, 2)", "f", shapes.top_two, dtypes=(None, "int64")),
    ),
    *group("constants",
        Op("ones_like", "torch.ones_like({0})", bound=1, positive=True),
        Op("full_like", "torch.full_like({0}, {c})", bound=3, choices=SCALAR),
        Op("add_zeros", "{0} + {0}.new_zeros({0}.shape)"),
        Op("tensor_constant", "{0} * torch.tensor({c}, dtype={0}.dtype)", bound=lambda m: 3 * m, choices=SCALAR),
        Op("add_arange", "{0} + torch.arange({0}.shape[-1], dtype={0}.dtype)", "f", shapes.along, lambda m: m + 64),
    ),
    *(Op(f"to_{name}", f"{{0}}.to(torch.{name})", feature=name, dtypes=(name,), view=True, saves=False)
      for name in ("float64", "bfloat16", "float16")),
    Op("to_float32", "{0}.float()", feature="casts", dtypes=("float32",), view=True, saves=False),
    Op("promote", "{0}.float() * {1}.bfloat16()", "ff", bound=squared, feature="casts", dtypes=("float32",)),
    *group("booleans",
        Op("gt", "{0} > {1}", "ff", dtypes=BOOL),
        Op("le_scalar", "{0} <= {c}", choices=SCALAR, dtypes=BOOL),
        Op("isnan", "torch.isnan({0})", dtypes=BOOL),
        Op("logical_and", "{0} & {1}", "bb"),
        Op("logical_not", "~{0}", "b"),
        reduction("any", shapes.reduced(), operands="b"),
        Op("where", "torch.where({2}, {0}, {1})", "ffb"),
        Op("masked_fill", "{0}.masked_fill({1}, {c})", "fb", bound=twice, choices=SCALAR),
        Op("mul_mask", "{0} * {1}", "fb"),
    ),
    *group("integers",
        Op("to_int", "{0}.nan_to_num(0, 0, 0).clamp(-9, 9).to(torch.int32)", bound=9, dtypes=("int32",)),
        reduction("argmax", shapes.reduced(least=1), bound=64, dtypes=INT),
        Op("add_int", "{0} + {1}", "ii", bound=twice),
        Op("mul_int", "{0} * {c}", "i", bound=lambda m: 3 * m, choices={"c": (2, -3)}),
        Op("floor_divide", "{0} // {c}", "i", choices={"c": (2, -3)}),
        Op("remainder", "{0} % {c}", "i", choices={"c": (2, -3)}),
        Op("bitwise_xor", "{0} ^ {1}", "ii", bound=twice),
        Op("scale_by_int", "{0} * {1}", "fi", bound=squared),
        Op("gather", "torch.gather({0}, {dim}, {1}.long() % {0}.shape[{dim}])", "fi", shapes.along),
        Op("index_rows", "{0}[{1}.flatten()[: {0}.shape[0]].long() % {0}.shape[0]]", "fi", shapes.along),
        Op("scatter_max", '{0}.scatter_reduce({dim}, {2}.long() % {0}.shape[{dim}], {1}, "amax")', "ffi", shapes.along),
        Op("scatter_add", "{0}.scatter_add({dim}, {2}.long() % {0}.shape[{dim}], {1})", "ffi", shapes.along, twice,
           sums=True),
    ),
    write("add_", "{0}.add_({1})"),
    write("sub_", "{0}.sub_({1}, alpha={c})", bound=lambda m: 4 * m, choices=SCALAR),
    write("mul_", "{0}.mul_({c})", "w", bound=lambda m: 3 * m, choices=SCALAR),
    write("copy_", "{0}.copy_({1})"),
    write("relu_", "{0}.relu_()", "w", saves=True),
    write("clamp_", "{0}.clamp_(-1, 1)", "w", saves=True),
    write("masked_fill_", "{0}.masked_fill_({1} > 0, {c})", choices=SCALAR),
    write("set_row", "{0}[0] = {1}[1]", rule=ROWS),
    write("add_to_slice", "{0}[1:].add_({c})", "w", ROWS, choices=SCALAR),
    write("zero_row", "{0}[-1].zero_()", "w", ROWS),
    *group("random",
        Op("dropout", "F.dropout({0}, {p})", bound=twice, choices={"p": (0.5, 0.25)}),
        Op("add_rand", "{0} + torch.rand_like({0})", bound=twice),
        Op("randn", "torch.randn({0}.shape, dtype={0}.dtype)", bound=5),
        Op("bernoulli", "torch.bernoulli(torch.full_like({0}, 0.5))", bound=1),
    ),
    *group("effects",
        Op("note", "note({0}.detach())", "f", shapes.nothing, definition=definitions.ORDERED_EFFECT),
        write("accumulate_", "accumulate_({0}.detach(), {1}.detach())", definition=definitions.WRITING_OP),
    ),
    *group("assertions",
        Op("assert_async", "torch._assert_async(({0}.abs() < 0).sum() == 0)", "f", shapes.nothing),
        Op("check_size", "torch._check({0} >= 0)", "n", shapes.nothing),
    ),
    *group("size_math",
        Op("size", "{0}.shape[{dim}]", "f", shapes.measured, 64, dtypes=SIZE),
        Op("size_plus", "2 * {0} + 1", "n", shapes.Rule(
            lambda draw, shape: shapes.Plan([(shapes.combine(shapes.combine(2, "*", shape[0]), "+", 1),)]),
            most=64), twice),
        Op("scale_by_size", "{0} * {1}", "sn", bound=squared),
        Op("divide_by_size", "{0} / ({1} + 1)", "fn"),
        Op("scale_by_root", "{0} * ({1} + 1) ** -0.5", "fn"),
        Op("arange_of_size", "torch.arange({0}, dtype=torch.float32)", "n", dtypes=("float32",)),
        Op("halve", "{0}[: {0}.shape[0] // 2]", "f",
           shapes.resized(lambda n: [shapes.combine(n, "//", 2)], 4), view=True),
    ),
    *group("data_dependent",
        Op("mask_select", "{0}[{0} > 0]", "f", shapes.unknown(1)),
        Op("select_and_join", "torch.cat([{0}[{0} > 0], {1}[{1} < 0]])", "ff", shapes.unknown(1)),
        Op("nonzero", "({0} > 0).nonzero()[:, 0].to({0}.dtype)", "f", shapes.unknown(1), 64),
        Op("count_item", "({0} > 0).sum().item()", "f", shapes.unknown(1), 600, dtypes=SIZE),
    ),
    *group("autograd_function",
        Op("function", "Swish.apply({0}, {1} + 1)", "ff", bound=twice, definition=definitions.FUNCTION),
        Op("function_marked_inside", "Cube.apply({0})", "s", bound=125, definition=definitions.MARKED_FUNCTION),
    ),
    Op("custom_op", "shifted({0}, by={c})", bound=4, feature="custom_op", choices={"c": (0.5, 2.0)},
       definition=definitions.CUSTOM_OP),
    *group("hard_numbers",
        Op("softmax_cold", "torch.softmax({0} / {t}, {dim})", "f", shapes.along, 1, choices={"t": (0.01, 0.05)}),
        Op("log_softmax_cold", "torch.log_softmax({0} * 50, {dim})", "f", shapes.along, lambda m: 100 * m),
        Op("logsumexp_cold", "torch.logsumexp({0} * 50, {dim}, keepdim={keep})", "f", shapes.reduced(least=1),
           lambda m: 60 * m),
        Op("saturated", "{f}({0} * 30)", bound=lambda m: 30 * m,
           choices={"f": ("torch.sigmoid", "torch.tanh", "F.softplus", "F.silu", "F.gelu", "F.logsigmoid")}),
        Op("near_zero", "torch.{f}({0} * 1e-5)", bound=1, choices={"f": ("expm1", "log1p", "sinh", "tanh")}),
        # Terms of one sign, so that an accumulator's errors add up.
        Op("sum_of_magnitudes", "{0}.abs().sum({dim})", "f", shapes.without_the_longest, sums=True),
        Op("var_of_offset", "torch.var({0} + 100, {dim}, keepdim={keep})", "f", shapes.reduced(least=3), squared),
        Op("layer_norm_eps", "F.layer_norm({0}, {0}.shape[-1:], eps={e})", "f", shapes.normalized, 40,
           choices={"e": (1e-12, 0.1)}),
        Op("rms_norm_eps", "F.rms_norm({0}, {0}.shape[-1:], eps={e})", "f", shapes.normalized, 40,
           choices={"e": (1e-6, 0.1)}),
        # Eager's own backward reads past the end of a weight that is not contiguous.
        Op("batch_norm", "F.batch_norm({0}, None, None, {1}.contiguous(), {2}, training=True, eps={e})", "fss",
           shapes.with_channels, 40, choices={"e": (1e-5, 0.1)}),
        Op("group_norm", "F.group_norm({0}, 1, {1}, {2}, eps={e})", "fss", shapes.with_channels, 40,
           choices={"e": (1e-5, 0.1)}),
        Op("attention_scaled", "F.scaled_dot_product_attention({0}, {1}, {2}, scale={s})", "sss", SEQUENCES,
           choices={"s": (1.0, 0.02, 4.0)}),
        Op("embedding_padded", "F.embedding({1}[:, 0].long() % 2, {0}, padding_idx={p})", "fi", TABLE,
           choices={"p": (0, 1)}),
        Op("token_loss", "F.cross_entropy({0} * 20, {1}[:, 0].long() % 2, ignore_index={i}, label_smoothing={s})",
           "fi", LOSS, 1600, choices={"i": (-100, 0), "s": (0.0, 0.1)}),
        Op("interpolate", "F.interpolate({0}, scale_factor=1.3, mode={m})", "f", shapes.stretched,
           choices={"m": ('"linear"', '"nearest"', '"nearest-exact"')}),
    ),
    *group("model",
        Op("embedding_of", "F.embedding({1}[:, 0].long() % {0}.shape[0], {0})", "fi", TABLE),
        Op("attention_by_hand", "torch.softmax(({0} @ {1}.mT).tril() * 0.25, -1) @ {2}", "sss", SEQUENCES),
        Op("gated_mlp", "(F.silu({0} @ {1}.mT) * ({0} @ {2}.mT)).tanh() @ {1}", "sss", SEQUENCES, 90),
        Op("routed_experts", "routed({0}, {1})", "ss", shapes.with_a_row_for_each_expert, 1,
           definition=definitions.ROUTED_EXPERTS),
    ),
    write("update_", "{0}.lerp_({1}.detach(), 0.1)"),
    Op("chunked_loss", "chunked_loss({0}, {w})", "s", LOSS, 700, "chunks", {"w": (8, 2048)},
       definition=definitions.CHUNKED_LOSS),
    Op("hook", "with_a_hook({0})", bound=1, feature="hooks", definition=definitions.HOOK),
    Op("callee", "gate({0}, {1})", "ff", feature="callee", definition=definitions.COMPILED_CALLEE),
    Op("reentrant", "checkpoint(squashed, {0}, use_reentrant=True)", bound=1, feature="reentrant",
       definition=definitions.REENTRANT),
    Op("rebound_state", "through_layers({0}, {1}, {0})", "ff", bound=twice, feature="subgraph_state",
       definition=definitions.REBOUND_STATE),
    Op("residual_region", "torch.add(*update_and_residual({0}))", bound=twice, feature="subgraph_residual",
       definition=definitions.RESIDUAL_REGION),
    Op("writing_region", "blending(torch.zeros_like({0}), {0}.detach().clone())", bound=1, feature="subgraph_writes",
       definition=definitions.WRITING_REGION),
    *group("collectives",
        Op("all_reduce", 'funcol.all_reduce({0}.detach().contiguous(), "sum", torch.distributed.group.WORLD) + 0', "s",
           shapes.Rule(shapes.same.plan, least=1), 40),
        Op("sharded_sum", "sharded_sum({0})", "f", shapes.Rule(shapes.same.plan, least=1, static=True), 8,
           definition=definitions.MESH),
    ),
    Op("graph_break", "torch._dynamo.graph_break()", "", shapes.nothing, feature="graph_break"),
]
# fmt: on

# These bring a value into an operand's range.
INTO_RANGE = {
    "f": unary("tanh", 1),
    "s": unary("tanh", 1),
    "p": Op("make_positive", "torch.sigmoid({0}) + 0.5", bound=1.5, positive=True),
    "u": Op("make_unit", "torch.sin({0}) * 0.9", bound=0.9),
    "i": Op("remainder", "{0} % 5", "i", bound=5),
}
BY_NAME = {op.name: op for op in OPS}
