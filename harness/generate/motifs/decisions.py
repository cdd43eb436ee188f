"""Motifs for what the compiler decides about memory, constants and reuse, outside its table of rewrite rules."""

from harness.generate.motifs.motif import Motif

_DYNAMIC = {"dynamic": True}
_MIN_CUT = {"partitioner": "min_cut"}
_TRAINED = dict.fromkeys("xy", "torch.randn({R}, {C}).requires_grad_()")
_TRAINED["s"] = "torch.randn({C}, {C}).requires_grad_()"

_REGIONS_THAT_READ_STATE = """
class Stage({torch.nn.Module|object}):
    def __init__(self, level):
        super().__init__()
        self.level = level


@torch.compiler.nested_compile_region
def core(stage, t):
    return {t * stage.level|t.sin() if stage.level > 1 else t.cos()|t.roll(stage.level, 0)|t[stage.level] + t}


{|@torch.compiler.nested_compile_region}
def shell(stage, t):
    return core(stage, t){unary}


FIRST, SECOND = Stage(1), Stage(2)
"""
_REGION = """
@torch.compiler.nested_compile_region
def region(a, b, level={number}):
    return {a * level + b|a{view} * level|(a + b){reduced}|torch.where(a > level, a, b)|a.to({dtype}) + 1|a{moved} - b}
"""
_RECOMPUTED = """
def block(a, b):
    return ({F.dropout(a, 0.5)|a + torch.rand_like(a)|a{moved}|a.clone(){view}{written}.sum()} * b).sin()
"""
# Eager runs the block twice, so the write is one that a second run does not change.
_NOTING = """
LARGEST = torch.zeros(())


def block(a):
    LARGEST.{copy_|clamp_min_}(a.detach().amax())
    return (a * 2).sin()
"""
_ATEN_DRAWS = {"config": {"torch._inductor.config.fallback_random": True}}

# fmt: off
DECISIONS = [
    # Ops that are taken for no-ops
    Motif("neutral_operand", "(x {* 1|+ 0|- 0|/ 1|** 1|* 1.0|+ 0.0|// 1|* True}){unary}"),
    Motif("neutral_tensor",
          "{x * torch.ones_like(y)|x + torch.zeros({C}, dtype={dtype})|x / torch.ones((), dtype={dtype})"
          "|torch.zeros_like(x) - x|x - torch.zeros_like(y)} * 3"),
    Motif("idle_copy",
          "p = {x.clone()|x.repeat(1, 1)|torch.cat([x])|F.pad(x, (0, 0))|y.slice_scatter(x)|x.roll(0, 0)|x.trunc()"
          "|torch.empty_like(y).copy_(x)|x.contiguous()|x[0:{C} * 9]|F.dropout(x, 0.0)|x.flip([])}; p{ + y|{view}|}",
          weight=2),
    Motif("slice_put_back", "x.slice_scatter(x[{1:3|:2|-2:|::2}]{| + 1}, 0, {1, 3|0, 2|-2|0, None, 2})"),
    # Constants, which are folded, and ranges, which become arithmetic on indices
    Motif("folded_constant", "torch.full(({R}, {C}), {typed}){unary} {operator} {x|{number}}", weight=3),
    Motif("view_of_a_constant", "torch.full(({R}, {C}), {typed}){view}{unary}"),
    Motif("written_constant", "p = torch.{ones|zeros}({R}, {C}); q = p {+|*} x; p{write}; q, p + y"),
    Motif("small_constant",
          "torch.tensor({[1.5, 2.0]|{number}|[{number}, {number}]}, dtype={dtype}){unary} + x[:, :2]"),
    Motif("scalar_tensor", "x {operator} torch.{tensor|scalar_tensor}({typed})"),
    Motif("range_arithmetic",
          "(torch.arange({C}, dtype={torch.int64|{dtype}}) {-|*|+} {3|7|100}) {//|%|*|/|>} {2|-3|5|{number}}",
          weight=3),
    Motif("range_with_a_step", "torch.arange({-3|0.5|0|9}, {20|-7|7.5}, {2|-2|0.3|1.5}, dtype={dtype}){unary}"),
    Motif("even_steps", "torch.{linspace|logspace}({-3|0.5|0}, {4|1|-2.5}, {{C}|1|2}, dtype={dtype})"),
    Motif("range_as_an_index",
          "i = torch.arange({R}); x[{(i - 2) % {R}|i - 2|-i|(i - 3) // 2|(i * 3).clamp(max=2)|(i - 1).abs()"
          "|torch.where(i > 1, i, -1)|torch.div(i - 2, 2, rounding_mode='trunc')|(i - 2).fmod(2)|(i * 0.7).long()}]"),
    # Writes, which functionalization takes apart and Inductor puts back in place
    Motif("write_to_an_input", "x{write}; x{unary}", weight=2),
    Motif("write_to_a_result", "p = x{unary}; p{write}; p + y", weight=4),
    Motif("read_then_write", "p = x{{moved}|{view}{unary}|{reduced}}; x{write}; p", weight=2),
    Motif("write_then_update", "x{write}; x.{add_|copy_|mul_}({x{moved}|x{moved}|y}); x.sum(0)", weight=4),
    Motif("write_from_itself",
          "x{[1:]|[:, 1:]|[rows]|[0]} = x{[:-1]|[:, :-1]|[:2]|[1]}{.clone()| * 1|.flip(0)}; x + y"),
    Motif("view_then_write", "p = x{unary}; q = p{view}; p{write}; q{unary}, p", weight=2),
    Motif("two_inputs_swapped", "p = x{.clone()| * 1|{moved}}; x.copy_(y{|{moved}}); y.copy_(p); x - y"),
    Motif("scatter_beside_its_source", "p = x{unary}; q = p.clone(); q{indexed}; q, p{moved}"),
    Motif("shape_changed_in_place",
          "p = x{unary}; p{.t_()|.unsqueeze_(0)|.as_strided_((2, 2), (1, 2))}; p{written}; p"),
    Motif("writes_to_a_list", "torch._foreach_{add|mul|copy|sub}_([x, y], [{z|y{moved}|y}, {z|x{moved}|x}]); x + y"),
    Motif("result_written_into", "torch.{add|mul|maximum}(x{|{moved}}, y, out={z|x})"),
    Motif("inputs_that_share_memory", "{x{write}|x{written}|part{written}}; part{{unary}|[0]|[1:]|{view}}",
          {"part": "x{[1:]|[:, 1:]|{view}}"}, weight=3, settings={"entry": "compile"}),
    # Buffers, which are reused, and layouts, which are chosen
    Motif("buffer_reused", "p = x @ s; q = p{unary}{moved}; q @ t + p{moved}"),
    Motif("updated_in_its_buffer", "p = s @ t; p {+|*} {p.t()|p[0]|p.flip(0)|p.sum(0)|p.diagonal()}"),
    Motif("joined_in_place", "p = x @ s; q = torch.{cat|stack}([p, y{unary}, p{| + 1}], {dim}); q{unary}, p{|{view}}"),
    Motif("strides_of_a_result", "x{{view}|.t()}{unary}.as_strided((2, 2), ({1, 2|2, 1|3, 0}){|, 1})", weight=2),
    Motif("bits_of_a_result", "x{unary}{|{view}}.view({torch.int32|{dtype}}){ + 1|{view}|}", weight=2),
    Motif("view_put_back",
          "x.{select_scatter(row, 0, -1)|diagonal_scatter(y.diagonal(1), 1)|slice_scatter(y[:, ::2], 1, step=2)"
          "|as_strided_scatter(y[:2, :2], (2, 2), (1, 3), 1)|slice_scatter(y[-2:], 0, -2, 99)}{unary}", weight=2),
    # The partitioners' merging and recomputation
    Motif("near_twins", "x.{add|mul|clamp_min}({2|0.0|1}).sin() * x.{add|mul|clamp_min}({2.0|-0.0|True}).sin()",
          _TRAINED, settings=_MIN_CUT),
    Motif("twin_draws", "(x * torch.rand_like(x)).sin() + (x * torch.rand_like(x)).cos()", _TRAINED,
          settings={**_MIN_CUT, **_ATEN_DRAWS}),
    Motif("saved_and_then_written",
          "p = (x * z{.cumsum(0)|{moved}|{unary}}).sin(); z{write}; p", _TRAINED, settings=_MIN_CUT),
    Motif("draw_in_a_checkpoint", "checkpoint(block, x, y, use_reentrant=False) * y", _TRAINED, definition=_RECOMPUTED,
          settings=_ATEN_DRAWS),
    Motif("effect_in_a_checkpoint", "checkpoint(block, x, use_reentrant=False).cos()", _TRAINED, definition=_NOTING),
    Motif("autocast_switched_off", """
        with torch.autocast("cpu", torch.bfloat16):
            p = x @ s
            with torch.autocast("cpu", enabled=False):
                q = {y|p.float()} @ s
        p, q
    """, _TRAINED, weight=2),
    Motif("gradient_by_torch_func", "torch.func.{grad|jacrev}(lambda a: (a{unary} * y{moved}).sum())(x)",
          settings={"entry": "compile"}),
    Motif("mapped_by_torch_func", "torch.func.vmap(lambda a, b: a{unary}.{reduction}() + b, ({DIM}, {DIM}))(x, y)",
          settings={"entry": "compile"}),
    # Code that is compiled once and used again
    Motif("regions_that_read_state", "p = shell(SECOND, shell(FIRST, x) - 1); {p|shell(FIRST, p)|core(SECOND, p)}",
          definition=_REGIONS_THAT_READ_STATE, weight=3),
    Motif("region_called_twice", "region(x, y), region({y, x|x, x|y, x, {number}|x{moved}, y|x.to({dtype}), y})",
          definition=_REGION, weight=2),
    # Sizes and Python's numbers as symbols
    Motif("scaled_by_a_size",
          "x {*|+|/|%} ({x.shape[0]|x.numel()|-x.shape[0]} {+|//|%|/|**} {2|3|-2})", settings=_DYNAMIC),
    Motif("sliced_by_a_size", "x[{x.shape[0] // 2|-x.shape[0] // 3|x.shape[0] - 7|x.shape[0] % 3}:{|-1|5}]{unary}",
          settings=_DYNAMIC),
    Motif("size_rounded", "x + {round|int|math.floor|math.ceil}({x.shape[0]|-x.shape[0]} {/ 2|* 0.7|** 0.5})",
          definition="import math", settings=_DYNAMIC),
    Motif("python_float", "x{.mul|.add|.pow|.clamp_min|.div}(level {|* 2|// 1|+ 1e-9|% 2})",
          {"level": "{0.5|-1.5|2.0} * float(torch.randint(1, 4, ()))"}, settings=_DYNAMIC),
]
# fmt: on
