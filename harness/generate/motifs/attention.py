"""Attention by hand, in each of the spellings that Inductor replaces with its fused kernel."""

from harness.generate.motifs.motif import Motif

# All sizes are equal, so that a twist can take any axis for another.
_OPERANDS = {
    **dict.fromkeys("qkv", "torch.randn(4, 4, 4, 4)"),
    "bias": "{torch.randn(4, 1, 4, 4)|torch.randn(4, 4)|torch.randn(4, 1, 1, 4)|torch.rand(4, 1, 4, 4) < 0.5}",
    "allowed": "torch.rand(4, 1, 4, 4).add(torch.eye(4)) > 0.5",
    "tokens": "torch.rand(4, 4).add(torch.eye(4)).gt(0.5).float(){| * 2}",
}
_KEYS = "{.transpose(-2, -1)|.transpose(-2, -1)|.permute(0, 2, 3, 1)|.permute(1, 0, 3, 2)}"
_SCALE = "{2.5|0.3|-2.0|3}"
_LAST = "{-1|-1|-1|-2|1}"

_AS_GIVEN = "a = q; b = k; c = v"
_HEADS_FIRST = "a = q.transpose(1, 2); b = k.transpose(1, 2); c = v.transpose(1, 2)"
_SCORES = f"(a @ b{_KEYS})"
_DIVIDED, _MULTIPLIED = f"({_SCORES} / {_SCALE})", f"({_SCORES} * {_SCALE})"
_QUERIES_DIVIDED = f"((a / {_SCALE}) @ b{_KEYS})"
_BOTH_SCALED = f"(torch.ops.aten.mul.Scalar(a, 0.7) @ torch.ops.aten.mul.Scalar(b{_KEYS}, {{0.7|0.7|0.2}}))"
_PADDING = "(tokens == 0).view(4, 1, 1, 4).expand(4, 4, 4, 4), torch.full((), {-torch.inf|-torch.inf|-3.0})"
_CAUSAL = f"torch.where(allowed, {_SCORES} / torch.full((), {_SCALE}), torch.full((), {{-3.4028234663852886e38|-1.0}}))"


def _spelling(
    number: int, layout: str, scores: str, result: str = "p @ c", softmax: str = "torch.softmax", cache: str = ""
) -> Motif:
    """The result is flattened, since the fused kernel's has other strides, which is a known finding."""
    code = f"{layout}; p = {softmax}({scores}, {_LAST}); ({result}).flatten(), {cache}"
    return Motif(f"attention_{number}", code, _OPERANDS, fires=f"fuse_attention._sfdp_pattern_{number}")


_HALVES_HEADS_FIRST = _HEADS_FIRST.replace(".transpose", ".to({HALF}).transpose")
_IN_HALF = "p.half() @ c.half()"
ATTENTION = [
    _spelling(1, _AS_GIVEN, _DIVIDED),
    _spelling(2, _AS_GIVEN, _MULTIPLIED),
    _spelling(5, _AS_GIVEN, f"{_DIVIDED} + bias"),
    _spelling(7, _HALVES_HEADS_FIRST, f"{_DIVIDED}.float()", _IN_HALF),
    _spelling(9, _HALVES_HEADS_FIRST, f"{_QUERIES_DIVIDED}.float()", _IN_HALF),
    _spelling(11, _HEADS_FIRST, _DIVIDED),
    _spelling(13, "a = q[0]; b = k[0]; c = v[0]", "torch.bmm(a, b.transpose({1|0}, 2))", "torch.bmm(p, c)"),
    _spelling(14, _HEADS_FIRST, f"{_DIVIDED} + bias"),
    _spelling(15, _HEADS_FIRST, f"{_DIVIDED}.masked_fill({_PADDING})"),
    _spelling(18, _HEADS_FIRST, _CAUSAL, cache="b, c"),
    _spelling(19, _AS_GIVEN, f"{_CAUSAL} + bias"),
    _spelling(20, _HEADS_FIRST, f"{_QUERIES_DIVIDED}.masked_fill({_PADDING})"),
    _spelling(21, _HEADS_FIRST, f"{_SCORES} + bias"),
    _spelling(22, _HEADS_FIRST, f"{_SCORES} + bias", cache="b, c"),
    _spelling(23, _HEADS_FIRST, _SCORES, cache="b, c"),
    _spelling(
        24,
        "a = q.view(16, 4, 4); b = k.view(16, 4, 4); c = v.view(16, 4, 4)",
        "(torch.bmm(a, b.mT).view(4, 4, 4, 4) + bias).view(16, 4, 4)",
        "torch.bmm(p, c).view(4, 4, 4, 4)",
    ),
    _spelling(29, _HEADS_FIRST, f"{_BOTH_SCALED} + bias", softmax="torch.ops.aten._safe_softmax"),
    _spelling(30, _HEADS_FIRST, _BOTH_SCALED, softmax="torch.ops.aten._safe_softmax"),
    _spelling(31, _HEADS_FIRST, f"{_MULTIPLIED} + bias"),
]
