"""Faults in Inductor's Triton code generator. They show only with `--kernels triton`, or on a GPU."""

from torch._inductor.codegen import triton
from torch._inductor.runtime import triton_heuristics

from tests.faults.planting import around, in_torch


@in_torch("values", depth="inductor")
def triton_sum_reads_past_the_mask():
    """The lanes beyond the end of a row count as one in a sum, and not as zero."""

    @around(triton.TritonKernel, "codegen_kernel")
    def _(stock, *args, **kwargs):
        lines = stock(*args, **kwargs).split("\n")
        return "\n".join(line.replace(", 0)", ", 1)") if "tl.where(r0_mask" in line else line for line in lines)


@in_torch("values", depth="inductor")
def triton_modulo_takes_the_dividends_sign():
    """`remainder` is generated as C's `fmod`."""
    triton.TritonKernelOverrides.remainder = staticmethod(lambda a, b: f"({a} % {b})")


@in_torch("values", depth="inductor")
def triton_grid_is_rounded_down():
    """No block is launched for the elements that are left over."""

    @around(triton_heuristics.GridExpr, "ceildiv")
    def _(stock, self, numel, block):
        return f"max(1, ({numel}) // ({block}))" if block else stock(self, numel, block)
