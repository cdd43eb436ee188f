"""How far rounding may move each result.

The case runs in eager while every op is repeated on float64 shadows of its tensors. Without noise that
is the float64 run. With noise of the size of each op's own rounding it shows the program's conditioning.
"""

import contextlib
import functools
import random
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_map_only

from harness.repro.probes import bias_of
from harness.repro.trees import flat_tensors
from harness.run.calls import Leaves, Watcher
from harness.run.compat.collectives import finished
from harness.run.compat.ops import (
    composite_kernel,
    is_a_custom_effect,
    is_random,
    is_sampler,
    is_view,
    op_name,
    written_arguments,
)
from harness.run.compat.tensors import holds_values
from harness.run.devices import device_of, precision_of_operands, random_state, rewound_to
from harness.run.tracer import BodyWatchingMode

# How many times the measured spread a result may be off. Rounding a float32 through float16 is
# about 4,000 times float32's own error.
SLACK = 8
# Noisy runs are added in these steps until a difference is explained. After the last it is believed.
SAMPLES = (2, 3, 4, 6, 8, 12, 16, 24)
_POOL = 262_139  # numbers of noise; a prime, so that no row of a tensor repeats another's
# Ops that round nothing.
_EXACT = (
    *("clone", "copy", "cat", "stack", "neg", "abs", "where", "masked_fill", "relu", "maximum", "minimum", "flip"),
    *("zero", "ones", "empty", "new_", "fill", "floor", "ceil", "round", "trunc", "sign", "sgn", "gather", "roll"),
    "index_select",
)
_PICKS = ("amax", "amin", "aminmax", "max", "min", "median", "nanmedian")
# Each result of these holds a sum over its share of the first operand.
_SUMS = ("sum", "mean", "nansum", "var_mean", "std_mean", "linalg_vector_norm", "mse_loss", "mv", "dot")
# Kernels compute these from terms near 1, so their error is absolute, however small the result.
_ABSOLUTE = (
    *("erf", "gelu", "expm1", "log1p", "softplus", "elu", "celu", "tanh", "mish", "log_sigmoid", "logit"),
    *("sinh", "asinh", "atanh", "logaddexp", "_log_softmax", "logsumexp", "logcumsumexp", "hardsigmoid"),
)


def rounds(name: str, args: Any, kwargs: dict[str, Any]) -> bool:
    scales_its_operand = bool(kwargs.get("decimals"))
    return scales_its_operand or not (name.startswith(_EXACT) or _picks_an_element(name, args))


def _picks_an_element(name: str, args: Any) -> bool:
    """The backward finds that element again by its value, so any noise on it would make the gradient NaN."""
    if name.startswith(("scatter_reduce", "index_reduce")):
        return args[4] in ("amax", "amin")
    if name == "linalg_vector_norm":
        return len(args) > 1 and abs(args[1]) == torch.inf and not args[0].is_complex()
    return name in _PICKS


def roundings(name: str, args: Any, result: torch.Tensor) -> float:
    """How many a result may be off by."""
    if not result.numel() or not args:
        return 1.0
    return _roundings_of_a_sum(_terms_of_a_sum(name, args, result), args[0], result)


def _roundings_of_a_sum(count: int, terms: torch.Tensor, result: torch.Tensor) -> float:
    """Eager adds in a tree, and Inductor up to 4,096 numbers one after the other."""
    if count <= 64 or result.element_size() < 4:  # those are added up in float32
        return 1.0
    count = min(count, 4096)
    # The errors of different terms mostly cancel. Equal terms all round the same way.
    return count / 32 if _mostly_equal(terms) else count**0.5 / 8


def _terms_of_a_sum(name: str, args: Any, result: torch.Tensor) -> int:
    if name in _SUMS:
        return args[0].numel() // result.numel()
    if name in ("_softmax", "_log_softmax") and result.dim():
        return result.shape[args[1]]
    return 1


def _roundings_of_the_centre(name: str, args: Any, results: list[torch.Tensor]) -> float:
    """A variance is taken round a mean that is itself a long sum. That mean's error is the spread of equal terms."""
    if name not in ("var", "std", "var_mean", "std_mean") or not results[0].numel():
        return 1.0
    if not _mostly_equal(args[0]):
        return 1.0
    of_the_mean = _roundings_of_a_sum(args[0].numel() // results[0].numel(), args[0], results[0])
    # A variance squares that error, so it would get only the root of the slack.
    return of_the_mean * SLACK**0.5 if name.startswith("var") and of_the_mean > 1 else of_the_mean


def _mostly_equal(terms: torch.Tensor) -> bool:
    if not holds_values(terms):
        return False
    sample = terms.detach().flatten()[:: terms.numel() // 256 | 1]
    sample = sample[sample != 0].real
    return 2 * len(sample.unique()) < len(sample)


def _wide(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


def _is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


class _Call(NamedTuple):
    name: str
    args: Any
    operands: list[torch.Tensor]  # the shadows of the tensors in those
    results: Any  # in float64


class Shadow(BodyWatchingMode, Watcher):
    def __init__(self, noise_seed: int | None) -> None:
        super().__init__()
        self.noise_seed = noise_seed
        self.noise = None if noise_seed is None else random.Random(noise_seed)
        self.diverged = False  # rounding changed a shape or a branch
        self._storages: weakref.WeakKeyDictionary[Any, tuple[torch.dtype, torch.Tensor]] = weakref.WeakKeyDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        return Shadow, (self.noise_seed,)  # another rank makes the same run

    def forward(self) -> contextlib.AbstractContextManager[Any]:
        return self

    def backward(self, outputs: list[torch.Tensor]) -> contextlib.AbstractContextManager[Any]:
        return self

    def read(self, tensor: torch.Tensor) -> torch.Tensor:
        return self._shadow(tensor)  # nothing writes to it after the run

    def _shadow(self, tensor: torch.Tensor) -> torch.Tensor:
        """The same view of a float64 copy of the tensor's storage, so that views and writes need no more care."""
        if not holds_values(tensor):
            return tensor.detach().to(_wide(tensor.dtype))
        if tensor.is_conj():
            return self._shadow(tensor.detach().conj()).conj()
        if tensor.is_neg():
            return self._shadow(tensor.detach()._neg_view())._neg_view()
        if tensor.is_complex():  # as pairs of floats, so that its real part is a view too
            return torch.view_as_complex(self._shadow(torch.view_as_real(tensor.detach())))
        storage = tensor.untyped_storage()
        if storage not in self._storages:
            whole = tensor.detach().as_strided((storage.nbytes() // tensor.element_size(),), (1,), 0)
            self._storages[storage] = tensor.dtype, whole.to(_wide(tensor.dtype), copy=True)
        dtype, whole = self._storages[storage]
        if dtype != tensor.dtype:
            return tensor.detach().to(_wide(tensor.dtype), copy=True)
        return whole.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        if is_view(op):
            return op(*args, **kwargs)
        if torch.is_inference_mode_enabled() and (kernel := composite_kernel(op)):
            with self:  # or all its roundings would count as one
                return kernel(*args, **kwargs)
        if is_a_custom_effect(op):  # it may run only once, so the errors reach it in its own operands
            args, kwargs = tree_map_only(torch.Tensor, lambda each: self._shadow(each).to(each.dtype), (args, kwargs))
            return op(*args, **kwargs)
        name = op_name(op)
        writes = flat_tensors(written_arguments(op, args, kwargs))
        is_noisy = self.noise is not None and rounds(name, args, kwargs)
        reads = flat_tensors([args, list(kwargs.values())])
        shadows = {id(tensor): self._shadow(tensor) for tensor in reads}
        device = device_of(reads)
        rewinding = rewound_to(random_state(device), device) if is_random(op) else contextlib.nullcontext()
        real = finished(op, op(*args, **kwargs))
        results = flat_tensors(real)
        is_noisy = is_noisy and any(_is_inexact(each.dtype) for each in results)
        steps = _roundings_of_the_centre(name, args, results) if is_noisy else 1.0

        def widen(value: Any) -> Any:
            if isinstance(value, torch.Tensor):
                noisy = is_noisy and not any(value is each for each in writes)
                shadow = shadows[id(value)]
                return self._jitter(shadow, precision_of_operands(name, value), steps=steps) if noisy else shadow
            if type(value) in (list, tuple):
                return type(value)(map(widen, value))
            return _wide(value) if isinstance(value, torch.dtype) else value

        try:
            if is_sampler(op):
                raise NotImplementedError
            with rewinding, torch.autocast(device.partition(":")[0], enabled=False):
                wide = finished(op, op(*widen(args), **{key: widen(value) for key, value in kwargs.items()}))
        except Exception:  # a draw, or no float64 kernel: eager's own result stands
            for tensor in writes:
                shadows[id(tensor)].copy_(tensor)
            wide = [tensor.to(_wide(tensor.dtype)) for tensor in results] or real
        if isinstance(real, float):
            return wide  # lets the error follow a value through Python
        self.diverged |= bool(reads) and isinstance(real, int) and real != wide
        for tensor, value in zip(results, flat_tensors(wide)):
            if tensor.shape != value.shape:
                self.diverged |= "attention" not in name and "norm" not in name  # their extra results vary by dtype
                continue
            if is_noisy:
                operands = [shadows[id(each)] for each in reads]
                value = self._rounded(value, tensor, _Call(name, args, operands, wide))
            with contextlib.suppress(RuntimeError):  # a result whose elements overlap
                self._shadow(tensor).copy_(value)
        return real

    def _rounded(self, value: torch.Tensor, eager: torch.Tensor, call: _Call) -> torch.Tensor:
        """One of an op's float64 results, with errors of the kind that a sound kernel for that op may make."""
        if not _is_inexact(value.dtype):
            return value
        floor: float | torch.Tensor = absolute_scale(call.name, call.operands)
        if call.name in ("native_group_norm", "native_batch_norm") and value is call.results[0] and value.numel():
            floor += _cancelled_in_a_norm(call)
        if call.name == "cumsum" and eager.element_size() >= 4:
            value = self._with_carried_errors(value, eager.dtype, call.operands[0], dim=call.args[1])
        value = self._jitter(value, eager.dtype, floor, roundings(call.name, call.args, eager))
        if "norm" in call.name and any(each.isinf().any() for each in call.operands):
            value = self._with_other_non_finites(value)
        return value

    def _jitter(self, value: torch.Tensor, dtype: torch.dtype, floor: Any = 0.0, steps: float = 1.0) -> torch.Tensor:
        if not (_is_inexact(dtype) and _is_inexact(value.dtype)):
            return value
        info = torch.finfo(dtype)
        # Below the smallest normal number the spacing of floats stops shrinking.
        size = value.abs().nan_to_num_(0, 0, 0).clamp_(min=info.tiny).masked_fill_(value == 0, 0)
        if torch.is_tensor(floor) or floor:
            size += floor
        noise = self._noise_like(value)
        if value.is_complex():
            noise = torch.complex(noise, self._noise_like(value))
        return torch.addcmul(value, noise, size, value=steps * info.eps)

    def _with_carried_errors(self, sums: torch.Tensor, dtype: torch.dtype, terms: torch.Tensor, dim: int) -> Any:
        """Each rounding of a cumulative sum stays in all later sums."""
        errors = (self._jitter(sums, dtype, steps=0.25) - sums).nan_to_num(0)
        return sums + (errors.abs() if _mostly_equal(terms) else errors).cumsum(dim)

    def _with_other_non_finites(self, value: torch.Tensor) -> torch.Tensor:
        """Whether a norm makes NaN or infinity of an infinite operand depends on how its formula is arranged."""
        assert self.noise_seed is not None
        return value.where(value.isfinite(), (torch.nan, torch.inf, -torch.inf)[self.noise_seed % 3])

    def _noise_like(self, value: torch.Tensor) -> torch.Tensor:
        """A stretch of numbers that were drawn once. Drawing anew for each op would take most of a run."""
        assert self.noise
        start, count = self.noise.randrange(_POOL), value.numel()
        stretch = _uniform_twice()[start : start + _POOL]
        if count > _POOL:
            stretch = stretch.repeat(count // _POOL + 1)
        return stretch[:count].view(value.shape).to(value.device)


@functools.cache
def _uniform_twice() -> torch.Tensor:
    with torch.inference_mode(False):
        numbers = torch.rand(_POOL, generator=torch.Generator().manual_seed(0), dtype=torch.float64, device="cpu")
        return (2 * numbers - 1).repeat(2)


def absolute_scale(name: str, operands: list[torch.Tensor]) -> float:
    if not name.startswith(_ABSOLUTE) and "norm" not in name:
        return 0.0
    if "backward" not in name or not operands[0].numel():
        return 1.0
    return float(operands[0].abs().nan_to_num_(0, 0, 0).max())  # the incoming gradient scales it


def _cancelled_in_a_norm(call: _Call) -> torch.Tensor | float:
    """Kernels round the mean, before or after they scale it, and its error stays when the mean itself cancels."""
    result, mean, inverse_deviation = call.results
    if not mean.numel():
        return 0.0  # a batch norm that goes by its running statistics
    sizes = (mean * inverse_deviation).abs().nan_to_num(0, 0, 0)
    if call.name == "native_group_norm":
        sizes = sizes.repeat_interleave(result.numel() // mean.numel(), 1).view(result.shape)
    else:
        sizes = sizes.view(-1, *[1] * (result.dim() - 2))
    if call.args[1] is None:  # the weight
        return sizes
    return sizes * float(call.operands[1].abs().nan_to_num(0, 0, 0).max())


class Bound:
    """The float64 value of each result, and the error allowed round it. Runs are made only when asked for."""

    def __init__(self, run: Callable[[Watcher], Leaves], eager: Leaves) -> None:
        self.run, self.eager = run, eager
        self.exact: dict[str, torch.Tensor] = {}
        self.spread: dict[str, torch.Tensor] = {}
        self.eager_error: dict[str, float] = {}  # the mean over the tensor
        self.eager_bias: dict[str, float] = {}
        self.noisy_error: dict[str, float] = {}  # the largest such mean of any noisy run
        self.noisy_bias: dict[str, float] = {}
        self.samples = -1
        self.diverged = False

    def allowed(self, name: str, samples: int) -> tuple[torch.Tensor, torch.Tensor]:
        """The allowed error is infinite where rounding decides whether the value is finite."""
        while self.samples < samples:
            self._sample()
        spread = self.spread[name]
        # A few samples can be small by chance in one element, but not in all.
        return self.exact[name], SLACK * (spread + _finite_mean(spread))

    def allowed_bias(self, name: str, samples: int, in_low_precision: bool) -> tuple[torch.Tensor, float]:
        """For the whole tensor's mean error away from zero. Eager's own error is the yardstick."""
        while self.samples < samples:
            self._sample()
        allowed = 1.25 * self.eager_bias[name] + 0.5 * self.eager_error[name] + 3 * self.noisy_bias[name]
        # A constant that is rounded otherwise, or a polynomial, moves all elements alike by a rounding or two.
        # Kernels do that arithmetic in float32, so it does not show in a coarser result.
        allowed += (0.02 if in_low_precision else 3) * self.noisy_error[name]
        return self.exact[name], allowed

    def _sample(self) -> None:
        first = self.samples < 0
        self.samples += 1
        shadow = Shadow(None if first else self.samples)
        values = self.run(shadow)
        self.diverged |= shadow.diverged
        for name, eager in self.eager.items():
            if not isinstance(eager, torch.Tensor | float):
                continue
            eager = as_float64(eager)
            value = as_float64(values.pop(name)) if values.get(name) is not None else eager
            if value.shape != eager.shape:
                value, self.diverged = eager, True
            if first:
                self.exact[name], self.spread[name] = value, distance(eager, value)
                self.eager_error[name] = _finite_mean(self.spread[name])
                self.eager_bias[name] = abs(bias_of(eager, value))
                self.noisy_error[name] = self.noisy_bias[name] = 0.0
            else:
                errors = distance(value, self.exact[name])
                self.spread[name] = torch.maximum(self.spread[name], errors)
                self.noisy_error[name] = max(self.noisy_error[name], _finite_mean(errors))
                self.noisy_bias[name] = max(self.noisy_bias[name], abs(bias_of(value, self.exact[name])))


def _finite_mean(errors: torch.Tensor) -> float:
    finite = errors[errors.isfinite()]
    return float(finite.mean()) if finite.numel() else 0.0


def as_float64(value: torch.Tensor | float) -> torch.Tensor:
    tensor = value.detach() if isinstance(value, torch.Tensor) else torch.tensor(value, dtype=torch.float64)
    tensor = tensor.to_dense().cpu()
    return torch.view_as_real(tensor.resolve_conj()).double() if tensor.is_complex() else tensor.double()


def distance(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Zero between equal NaNs or infinities, and infinite between one of those and anything else."""
    same = (first == second) | (first.isnan() & second.isnan())
    return torch.where(same, 0.0, (first - second).abs().nan_to_num(torch.inf, torch.inf))
