"""What differs on a GPU: its own random state, TF32, and ops that add with atomics."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from harness.core.errors import DeviceLost, UsageError, describe

_PRODUCTS = ("mm", "addmm", "bmm", "baddbmm", "addbmm")
# Their GPU kernels add in whichever order the threads arrive, so two runs may differ by rounding.
_ATOMIC = (
    *("index_add", "index_put", "_index_put_impl", "index_reduce", "scatter_add", "scatter_reduce", "put", "cumsum"),
    *("bincount", "histc", "nll_loss2d_forward", "embedding_dense_backward", "convolution_backward"),
)
_ATOMIC_BACKWARDS = ("attention", "pool", "upsample", "pad", "grid_sampler", "embedding_bag", "ctc_loss")
_have_worked: set[str] = set()


def require_usable(device: str) -> None:
    """After an illegal address, every later call on a GPU raises too."""
    try:
        torch.ones(1, device=device).item()
    except Exception as error:
        if device in _have_worked:
            raise DeviceLost(f"left the device {device} unusable ({describe(error)})") from None
        raise UsageError(f"The device {device!r} is not available here ({describe(error)}).") from None
    _have_worked.add(device)


def require_all_still_usable() -> None:
    for device in sorted(_have_worked):
        require_usable(device)


def accelerators_in_use() -> range:
    """None until the process has started on one. Even asking for its random state would do that."""
    kind = torch.accelerator.current_accelerator()
    has_started = kind and getattr(torch.get_device_module(kind), "is_initialized", lambda: True)()
    return range(torch.accelerator.device_count() if has_started else 0)


def random_state(device: str) -> list[torch.Tensor]:
    on_device = [] if device == "cpu" else [torch.get_device_module(device).get_rng_state(device)]
    return [torch.get_rng_state(), *on_device]


def set_random_state(states: list[torch.Tensor], device: str) -> None:
    torch.set_rng_state(states[0])
    for state in states[1:]:
        torch.get_device_module(device).set_rng_state(state, device)


@contextlib.contextmanager
def rewound_to(states: list[torch.Tensor], device: str) -> Iterator[None]:
    now = random_state(device)
    set_random_state(states, device)
    try:
        yield
    finally:
        set_random_state(now, device)


def device_of(tensors: Iterable[torch.Tensor]) -> str:
    """The first that is not the CPU, for a GPU's case may well have a scalar or a length there."""
    return next((str(each.device) for each in tensors if not (each.is_cpu or each.is_meta)), "cpu")


def precision_of_operands(name: str, operand: torch.Tensor) -> torch.dtype:
    """TF32 keeps as many digits of a product's operands as float16 has."""
    if operand.is_cuda and operand.dtype == torch.float32:
        backends: Any = torch.backends
        if name in _PRODUCTS and backends.cuda.matmul.fp32_precision == "tf32":
            return torch.float16
        if name.startswith("convolution") and backends.cudnn.conv.fp32_precision == "tf32":
            return torch.float16
    return operand.dtype


def adding_in_any_order(names: set[str], device: str) -> list[str]:
    if device == "cpu" or torch.are_deterministic_algorithms_enabled():
        return []
    backwards = {name for name in names if "backward" in name and any(word in name for word in _ATOMIC_BACKWARDS)}
    return sorted(backwards | set(_ATOMIC).intersection(names))
