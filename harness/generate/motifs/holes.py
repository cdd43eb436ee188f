"""What motifs share: their usual inputs, and the texts for their named holes."""

OPERANDS = {
    **dict.fromkeys("xyz", "torch.randn({R}, {C})"),
    **dict.fromkeys("st", "torch.randn({C}, {C})"),
    "row": "torch.randn({C})",
    "cube": "torch.randn(4, 4, 4)",
    "image": "torch.randn(2, 4, {R}, {C})",
    "mask": "torch.rand({R}, {C}) < 0.5",
    **dict.fromkeys("mn", "torch.randint(1, 100, ({R}, {C}), dtype={integer})"),
    "rows": "torch.randperm({R})[:2]",  # no two alike, so that a write by them is defined
    "picks": "torch.randint(0, {R}, (5,))",
    "column": "torch.randint(0, {C}, ({R}, 1))",
    "spread": "torch.randint(0, {R}, ({R}, {C}))",
}


def _each(text: str) -> list[str]:
    return [each.strip() for each in text.split(";")]


# Those that start with a dot or a bracket follow a matrix.
HOLES = {
    "R": _each("4; 4; 3; 8; 17"),
    # The longer ones fill a vector of any type, and leave a tail.
    "C": _each("6; 6; 8; 19; 40; 67"),
    "DIM": _each("1; 0; -1; -2"),
    "HALF": _each("torch.float16; torch.float32; torch.bfloat16"),
    "INTEGER": _each("{integer}"),
    "dim": _each("1; 0; -1"),
    "float": _each("torch.float32; torch.float64; torch.bfloat16; torch.float16"),
    "integer": _each("torch.int64; torch.int32; torch.int16; torch.int8; torch.uint8"),
    "narrow": _each("torch.int8; torch.uint8"),
    "rare": _each("torch.bool; torch.uint16; torch.uint32; torch.float8_e4m3fn; torch.float8_e5m2; torch.complex64"),
    "dtype": _each("{float}; {float}; {float}; {integer}; {integer}; {integer}; torch.bool; {rare}"),
    "number": _each("2; 3; -3; 0.5; -1.5; 0.1; 1; 0; {awkward}"),
    # Each is one that some type cannot hold, or that a shortcut takes for another.
    "awkward": _each(
        "0; 1; -1; 0.0; -0.0; 1.0; True; 2.5; 0.1; 200; 300; -200; 2049; 70000; 1e-9; (2**24 + 1); (2**31 + 1);"
        "(2**53 + 1); torch.inf; -torch.inf; torch.nan"
    ),
    # For `torch.full`: values that their type rounds, or that no narrower type holds.
    "typed": _each(
        "2.0, dtype=torch.float32; {number}, dtype={dtype}; {number}, dtype={dtype}; 0.1, dtype=torch.float64;"
        "2**24 + 1, dtype=torch.{int64|int32|float64|float32}; 2**53 + 1, dtype=torch.int64; 100, dtype={integer}"
    ),
    "operator": _each("+; -; *; /; //; %"),
    "comparison": _each(">; >=; ==; !=; <"),
    "unary": _each(
        ".sin(); .neg(); .abs(); .relu(); .sign(); .square(); .mul(3); .add(100); .floor(); .round(); .clone();"
        ".clamp(min={number}); .sigmoid(); .to({dtype}); .gt({number})"
    ),
    "binary": _each(
        "add; sub; mul; div; maximum; minimum; fmax; fmin; remainder; fmod; floor_divide; pow; copysign; eq; lt; atan2;"
        "logaddexp; hypot; xlogy; heaviside; logical_xor; ldexp; nextafter; true_divide; float_power"
    ),
    "reduction": _each(
        "sum; mean; amax; amin; argmax; argmin; prod; any; all; var; std; norm; count_nonzero; nansum; max; min"
    ),
    "reduced": _each(".{reduction}(); .{reduction}(dim={dim})"),
    "view": _each(
        "[1:]; .t(); [:, ::2]; [-1]; [:, 1]; [1:, 2:-1]; .diagonal(); .diagonal(1); .view(-1); .view(-1)[1::3]; [None];"
        ".unfold(1, 2, {2|3}); .unfold(0, {1|2}, 2); .split(2, {dim})[1]; .unbind({dim})[1]; .chunk(2, {dim})[-1];"
        ".as_strided((2, 2), ({C}, 2), {0|1}); .view({torch.int32|torch.int16|torch.uint8}); .narrow(1, -3, 2);"
        ".view({C}, {R}); .t()[1:]; [:0]"
    ),
    # It keeps the shape, or broadcasts to it, and reads other elements than its own.
    "moved": _each(
        ".flip(0); .flip({dim}); .roll(1, {dim}); .t().reshape({R}, {C}); .cumsum({dim}); [:1].clone();"
        ".sum({dim}, keepdim=True); [torch.arange({R}) // 2]; .tril(); .sort({dim})[0]"
    ),
    "written": _each(
        ".add_(1); .mul_({number}); .neg_(); .zero_(); .fill_({number}); .clamp_(min=0); .add_({number}); .cumsum_(0)"
    ),
    "indexed": _each(
        ".index_put_((rows,), y[:2]); .index_put_((rows,), y[0], accumulate=True); .index_copy_(0, rows, y[:2]);"
        ".index_add_(0, rows, y[:2]); .index_fill_(0, rows, {number}); .scatter_(1, column, {y|{number}});"
        ".scatter_add_(0, spread, y); .masked_fill_(mask, {number}); .masked_scatter_(mask, y)"
    ),
    "write": _each("{view}{written}; {view}{written}; {indexed}; {indexed}; {written}; .copy_(y)"),
}
