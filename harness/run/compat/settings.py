"""The switches that torch keeps for the whole process or thread."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

# These have a getter and a setter like any switch, and hold something else.
_NO_SWITCHES = ("thread_name", "tracing_state", "torch_function_state", "graph_exec_group")
_PRECISIONS = {"generic": ["all"], "cuda": ["all", "matmul", "conv", "rnn"], "mkldnn": ["all", "matmul", "conv", "rnn"]}


@dataclass(frozen=True)
class _Switch:
    getter: Callable[[], Any]
    setter: Callable[..., Any]

    def read(self) -> Any:
        try:
            return self.getter()
        except (RuntimeError, TypeError):  # the older getters of TF32 refuse once the newer setters were used
            return None

    def write(self, value: Any) -> None:
        self.setter(*value) if isinstance(value, tuple) else self.setter(value)


@functools.cache
def _switches() -> list[_Switch]:
    native: Any = torch._C
    names = [name.removeprefix("_get_") for name in dir(native) if name.startswith("_get_")]
    paired = [name for name in names if hasattr(native, f"_set_{name}") and name not in _NO_SWITCHES]
    switches = [_Switch(getattr(native, f"_get_{name}"), getattr(native, f"_set_{name}")) for name in paired]
    for kernel in ("flash", "mem_efficient", "math", "cudnn"):
        switches.append(
            _Switch(getattr(native, f"_get_{kernel}_sdp_enabled"), getattr(native, f"_set_sdp_use_{kernel}"))
        )
    for device in ("cpu", "cuda"):
        switches.append(_for(torch.is_autocast_enabled, torch.set_autocast_enabled, device))
        switches.append(_for(torch.get_autocast_dtype, torch.set_autocast_dtype, device))
    for backend, ops in _PRECISIONS.items():  # after the older switches, which change these too
        getter, setter = native._get_fp32_precision_getter, native._set_fp32_precision_setter
        switches += [_for(getter, setter, backend, op) for op in ops]
    return [
        *switches,
        _Switch(torch.is_grad_enabled, torch.set_grad_enabled),
        _Switch(torch.get_default_dtype, torch.set_default_dtype),
        _Switch(torch.get_num_threads, torch.set_num_threads),
        _Switch(torch.get_deterministic_debug_mode, torch.set_deterministic_debug_mode),
        _Switch(torch.is_autocast_cache_enabled, torch.set_autocast_cache_enabled),
        _Switch(lambda: (torch.is_anomaly_enabled(), torch.is_anomaly_check_nan_enabled()), torch.set_anomaly_enabled),
        _Switch(native._is_multithreading_enabled, native._set_multithreading_enabled),
        _Switch(_default_device, lambda device: torch.set_default_device(device or None)),
    ]


def _for(getter: Callable[..., Any], setter: Callable[..., Any], *which: str) -> _Switch:
    return _Switch(functools.partial(getter, *which), functools.partial(setter, *which))


def _default_device() -> str:
    context = getattr(torch._GLOBAL_DEVICE_CONTEXT, "device_context", None)
    return str(context.device) if context else ""


@contextlib.contextmanager
def restoring_switches() -> Iterator[None]:
    before = [(switch, switch.read()) for switch in _switches()]
    try:
        yield
    finally:
        for switch, value in before:
            if value is not None and switch.read() != value:
                switch.write(value)
