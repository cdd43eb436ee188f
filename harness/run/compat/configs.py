"""Torch's config modules."""

import contextlib
import contextvars
import functools
import importlib
import itertools
import operator
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from unittest import mock

import torch._dynamo
import torch._functorch.config
import torch._inductor.config

from harness.core.errors import UsageError, nearest

inductor_config: Any = torch._inductor.config


@contextlib.contextmanager
def configured(config: Mapping[str, Any]) -> Iterator[None]:
    """Apply dotted config names. Whatever the body changes in torch's compiler configs is undone too."""
    with contextlib.ExitStack() as stack:
        stack.callback(Configs().restore)
        for name, value in config.items():
            module, key = split_config_name(name)
            stack.enter_context(module.patch({key: value}))
        yield


@contextlib.contextmanager
def as_outside_ci() -> Iterator[None]:
    """Torch is stricter where `CI` is set, and a verdict must not depend on that. It read one default on import."""
    entry = torch._functorch.config._config.get("error_on_custom_op_aliasing")  # type: ignore[attr-defined]
    with contextlib.ExitStack() as stack:
        if "CI" in os.environ:
            stack.callback(os.environ.update, CI=os.environ.pop("CI"))
        if entry:
            stack.enter_context(mock.patch.object(entry, "default", False))
        yield


class Configs:
    """Torch's compiler configs as they are now."""

    def __init__(self) -> None:
        self._values = [read() for read in _readers()]

    def _set_since(self) -> Iterator[tuple[Any, str, Any]]:
        now = [read() for read in _readers()]
        for at in itertools.compress(itertools.count(), map(operator.is_not, now, self._values)):
            yield *_entries()[at], self._values[at]

    def restore(self) -> None:
        for module, name, before in self._set_since():
            setattr(module, name, before)

    def changes(self) -> Iterator[tuple[str, Any, Any]]:
        """Each dotted name with its value then and now. A patch that has ended sets the old value, and is none."""
        for module, name, before in self._set_since():
            now = getattr(module, name)
            with module.patch({name: before}):
                then = getattr(module, name)
            if then != now:
                yield f"{module.__name__}.{name}", then, now


@functools.cache
def _entries() -> list[tuple[Any, str]]:
    modules: list[Any] = [inductor_config, torch._functorch.config, torch._dynamo.config]
    return [(module, name) for module in modules for name, entry in module._config.items() if entry.alias is None]


@functools.cache
def _readers() -> list[Callable[[], Any]]:
    """For what was last set, which is much quicker than asking the module."""
    entries = [module._config[name] for module, name in _entries()]
    if isinstance(entries[0].user_override, contextvars.ContextVar):
        return [entry.user_override.get for entry in entries]
    return [functools.partial(getattr, entry, "user_override") for entry in entries]  # torch 2.11


def split_config_name(name: str) -> tuple[Any, str]:
    owner, found, key = str(name).partition(".config.")
    try:
        module = importlib.import_module(f"{owner}.config") if found and owner.startswith("torch") else None
    except ImportError:
        module = None
    if key in getattr(module, "_config", ()):
        return module, key
    owners = (module, inductor_config, torch._dynamo.config, torch._functorch.config)
    names = [f"{each.__name__}.{key}" for each in owners if each for key in getattr(each, "_config", ())]
    same_ending = [each for each in names if each.endswith(f".{name}")]
    hint = f" Did you mean {same_ending[0]!r}?" if same_ending else nearest(name, names)
    raise UsageError(f"Unknown config key {name!r}.{hint}")


def cpp_configs() -> dict[str, Any]:
    """The settings that decide the C++ compiler's flags."""
    return {name: getattr(inductor_config, name) for name in inductor_config._config if name.startswith("cpp.")}


def inductor_config_names() -> list[str]:
    return list(inductor_config._config)
