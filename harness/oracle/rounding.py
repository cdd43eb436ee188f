"""The errors that a sound kernel may make in one op, as noise.

A kernel computes in float32 or float64, a few roundings off, and rounds its result once to the tensor's dtype.
"""

import functools
import random
from dataclasses import dataclass
from typing import Any

import torch

from harness.run.compat.tensors import holds_values
from harness.run.devices import precision_of_operands

KERNEL_STEPS = 4  # of float32 or float64, by which an op's arithmetic may be off
_MEAN = 1  # ATen's number for that reduction of a loss
_POOL = 262_139  # numbers of noise; a prime, so that no row of a tensor repeats another's

# These copy, make or cut values, so they round nothing.
_MOVES = {
    *("clone", "cat", "stack", "flip", "roll", "repeat", "tril", "triu", "constant_pad_nd", "where", "masked_fill"),
    *("index", "index_select", "gather", "embedding", "masked_select", "slice_scatter", "select_scatter"),
    *("slice_backward", "select_backward", "fill", "zero", "full", "zeros", "ones", "empty", "scalar_tensor"),
    *("neg", "abs", "copysign", "floor", "ceil", "round", "trunc", "nan_to_num"),
}
CASTS = {"_to_copy", "copy"}
# These round nothing either. A backward finds the chosen element again by its value, so noise would lose it.
_CHOICES = {
    *("relu", "maximum", "minimum", "clamp", "clamp_min", "clamp_max", "hardtanh", "sign", "sgn"),
    *("amax", "amin", "aminmax", "max", "min", "median", "nanmedian"),
}
# IEEE 754 fixes these to the last bit.
_ARITHMETIC = {"add", "sub", "rsub", "mul", "sqrt"}
# A kernel may multiply by the reciprocal in their place.
_QUOTIENTS = {"div", "reciprocal"}
_ODD_FUNCTIONS = {"sin", "tan", "asin", "atan", "sinh"}
# Each result of these holds a sum over its share of the first operand.
_SUMS = {"sum", "mean", "nansum", "var", "std", "var_mean", "std_mean", "linalg_vector_norm", "mse_loss", "mv", "dot"}
# Kernels compute these from terms near 1, so their error is absolute, however small the result.
_ABSOLUTE = (
    *("erf", "gelu", "expm1", "log1p", "softplus", "elu", "celu", "tanh", "mish", "log_sigmoid", "logit"),
    *("sinh", "asinh", "atanh", "logaddexp", "_log_softmax", "logsumexp", "logcumsumexp", "hardsigmoid"),
    *("soft_margin_loss", "special_bessel", "special_spherical_bessel", "special_airy"),
)
_RESAMPLINGS = ("upsample_bicubic2d", "grid_sampler")


@dataclass(frozen=True)
class OpCall:
    name: str  # without the underscore of an op in place
    args: Any
    kwargs: dict[str, Any]
    operands: list[torch.Tensor]
    results: list[torch.Tensor]

    @functools.cached_property
    def rounds(self) -> bool:
        if self.kwargs.get("decimals"):
            return True
        return not (self._moves or self.name in CASTS or self._chooses)

    @property
    def defines_signs_of_zeros(self) -> bool:
        """IEEE 754 or C does so for these. It does not for a maximum, or for a sum in any order."""
        reads_floats = any(map(is_inexact, self.operands))
        return self._moves or not reads_floats or self.name in CASTS | _ARITHMETIC | _QUOTIENTS | _ODD_FUNCTIONS

    @property
    def rounds_just_once(self) -> bool:
        """Then a result that its dtype can hold is exact. With `alpha`, a product is rounded first."""
        return self.name in _ARITHMETIC and len(self.args) <= 2 and self.kwargs.get("alpha", 1) == 1

    @property
    def adds_in_its_own_type(self) -> bool:
        """A CPU's transposed convolution rounds each partial sum, in half precision too."""
        return self.name == "convolution" and self.args[6] and self.operands[0].is_cpu

    @property
    def _moves(self) -> bool:
        return self.name in _MOVES or self.name.startswith("new_") or self.name.endswith("_like")

    @property
    def _chooses(self) -> bool:
        if self.name in ("scatter_reduce", "index_reduce"):
            return self.args[4] in ("amax", "amin")
        if self.name == "linalg_vector_norm":
            return len(self.args) > 1 and abs(self.args[1]) == torch.inf and not self.args[0].is_complex()
        return self.name in _CHOICES or (self.name == "sort" and bool(self.kwargs.get("stable")))

    @functools.cached_property
    def steps(self) -> float:
        """Eager adds in a tree, and Inductor up to 4,096 numbers one after the other."""
        if "polynomial" in self.name:  # a recurrence, with a rounding for each degree
            return KERNEL_STEPS * max([1, *_finite_size(torch.as_tensor(self.args[1]).double()).flatten().tolist()])
        count = min(self._terms_of_each_sum(), 4096)
        if count <= 64:
            return KERNEL_STEPS
        # The errors of different terms mostly cancel. Equal terms all round the same way.
        return KERNEL_STEPS * (count / 16 if _mostly_equal(self.operands[0]) else count**0.5 / 8)

    def _terms_of_each_sum(self) -> int:
        if not (self.results and self.results[0].numel()):
            return 1
        if self.name in _SUMS:
            return self.operands[0].numel() // self.results[0].numel()
        if self.name in ("_softmax", "_log_softmax") and self.results[0].dim():
            return self.results[0].shape[self.args[1]]
        return 1

    def least_size(self, result: torch.Tensor) -> torch.Tensor | float:
        """That of the terms from which a kernel computes this result, where they cancel inside it."""
        if result is not self.results[0] or not result.numel():
            return 0.0
        if self.name in ("native_group_norm", "native_batch_norm"):
            return self._cancelled_in_a_norm()
        if self.name.startswith(_RESAMPLINGS):
            return self._blended_in_an_image()
        if not self.name.startswith(_ABSOLUTE):
            return 0.0
        if "backward" not in self.name:
            return 1.0
        gradient = self.operands[0]
        if "loss" in self.name and self.args[-1] == _MEAN:
            return _finite_size(gradient) / result.numel()
        return _finite_size(gradient) if gradient.shape in (result.shape, ()) else 0.0

    def _blended_in_an_image(self) -> torch.Tensor:
        """The weights have both signs, and come from coordinates whose rounding grows with the image."""
        image = self.operands[0]
        largest = _finite_size(image).flatten(2).amax(2).view(*image.shape[:2], *[1] * (image.dim() - 2))
        return largest * max(1, max(image.shape[2:]) / 8)

    def _cancelled_in_a_norm(self) -> torch.Tensor | float:
        """Kernels may scale the mean before they subtract it, and its error stays when it cancels."""
        result, mean, inverse_deviation = self.results
        if not mean.numel():
            return 0.0  # a batch norm that goes by its running statistics
        by_channel = -1, *[1] * (result.dim() - 2)
        sizes = _finite_size(mean.double() * inverse_deviation)
        if self.name == "native_group_norm":
            sizes = sizes.repeat_interleave(result.numel() // mean.numel(), 1).view(result.shape)
        else:
            sizes = sizes.view(by_channel)
        weight = self.args[1]
        return sizes if weight is None else sizes * _finite_size(weight).view(by_channel)


def is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def kernel_epsilon(dtype: torch.dtype) -> float:
    return min(torch.finfo(dtype).eps, torch.finfo(torch.float32).eps)


def _finite_size(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().abs().nan_to_num_(0, 0, 0)


def _mostly_equal(terms: torch.Tensor) -> bool:
    if not holds_values(terms):
        return False
    sample = terms.detach().flatten()[:: terms.numel() // 256 | 1]
    sample = sample[sample != 0].real
    return 2 * len(sample.unique()) < len(sample)


class Noise:
    """The errors of one run. Its methods take a value in float64, and the tensor that it stands for."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._random = random.Random(seed)

    def chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def on_operand(self, value: torch.Tensor, operand: torch.Tensor, call: OpCall) -> torch.Tensor:
        """One kernel may read a value as it was rounded, and another as it was before."""
        if not is_inexact(value):
            return value
        return self._moved(value, precision_of_operands(call.name, operand), call)

    def on_result(self, value: torch.Tensor, result: torch.Tensor, call: OpCall) -> torch.Tensor:
        if not is_inexact(value):
            return value
        if call.name == "cumsum":
            value = self._with_carried_errors(value, result.dtype, call)
        value = self._moved(value, result.dtype, call, call.least_size(result))
        if "norm" in call.name and any(each.isinf().any() for each in call.operands):
            # Whether a norm makes NaN or infinity of an infinite operand depends on how its formula is arranged.
            value = value.where(value.isfinite(), (torch.nan, torch.inf, -torch.inf)[self._seed % 3])
        return value

    def on_regrouping(self, value: torch.Tensor, terms: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        """In another order, a partial sum may be as large as the terms together, and is rounded at that size."""
        if not is_inexact(value):
            return value
        return value + self._by_place(value) * _finite_size(terms) * (torch.finfo(dtype).eps / 2)

    def on_zeros(self, value: torch.Tensor) -> torch.Tensor:
        return torch.where(value == 0, -value, value) if value.is_floating_point() and self.chance(0.5) else value

    def _moved(self, value: torch.Tensor, dtype: torch.dtype, call: OpCall, least_size: Any = 0.0) -> torch.Tensor:
        if not holds_values(value):
            return value
        info = torch.finfo(dtype)
        # Below the smallest normal number the spacing of floats stops shrinking.
        size = _finite_size(value).clamp_(min=info.tiny).masked_fill_(value == 0, 0)
        error = (size + least_size).mul_(call.steps * kernel_epsilon(dtype))
        if info.bits < 64 and not value.is_complex():
            fits = value == value.to(dtype).to(value.dtype)
            if info.bits < 32 and call.adds_in_its_own_type:
                error += size.mul_(info.eps)
            elif info.bits < 32:
                error += size.masked_fill_(fits, 0).mul_(info.eps / 2)
            if call.rounds_just_once:
                error.masked_fill_(fits, 0)
        return torch.where(error == 0, value, torch.addcmul(value, self._directions(value, dtype, call), error))

    def _directions(self, value: torch.Tensor, dtype: torch.dtype, call: OpCall) -> torch.Tensor:
        """Between -1 and 1 for each element."""
        if call.name in _ARITHMETIC | _QUOTIENTS:
            return self._by_value(value)  # the last bit is fixed, so a tie stays a tie
        if call.name.startswith(_ABSOLUTE) and dtype.itemsize >= 4 and self.chance(0.5):
            return torch.full_like(value, self._random.uniform(-1, 1))  # a polynomial errs alike for like arguments
        return self._by_place(value)

    def _with_carried_errors(self, sums: torch.Tensor, dtype: torch.dtype, call: OpCall) -> torch.Tensor:
        """Each rounding of a cumulative sum stays in all later sums."""
        errors = self._by_place(sums) * _finite_size(sums) * kernel_epsilon(dtype)
        return sums + (errors.abs() if _mostly_equal(call.operands[0]) else errors).cumsum(call.args[1])

    def _by_place(self, value: torch.Tensor) -> torch.Tensor:
        if value.is_complex():
            return torch.complex(self._by_place(value.real), self._by_place(value.real))
        stretch, count = self.stretch(), value.numel()
        if count > _POOL:
            stretch = stretch.repeat(count // _POOL + 1)
        return stretch[:count].view(value.shape).to(value.device)

    def _by_value(self, value: torch.Tensor) -> torch.Tensor:
        if value.is_complex():
            return self._by_place(value)
        return self.stretch().to(value.device).take(value.resolve_neg().view(torch.int64) % _POOL)

    def stretch(self) -> torch.Tensor:
        """Of numbers that were drawn once. Drawing anew for each op would take most of a run."""
        start = self._random.randrange(_POOL)
        return _uniform_twice()[start : start + _POOL]


@functools.cache
def _uniform_twice() -> torch.Tensor:
    with torch.inference_mode(False):
        numbers = torch.rand(_POOL, generator=torch.Generator().manual_seed(0), dtype=torch.float64, device="cpu")
        return (2 * numbers - 1).repeat(2)
