"""Torch's config modules."""

import contextlib
import importlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch._dynamo
import torch._functorch.config
import torch._inductor.config

from harness.core.errors import UsageError, nearest

inductor_config: Any = torch._inductor.config


@contextlib.contextmanager
def configured(config: Mapping[str, Any]) -> Iterator[None]:
    """Apply dotted config names. Whatever the body changes in torch's compiler configs is undone too."""
    with contextlib.ExitStack() as stack:
        for module in (inductor_config, torch._functorch.config, torch._dynamo.config):
            stack.callback(_restorer(module))
        for name, value in config.items():
            module, key = split_config_name(name)
            stack.enter_context(module.patch({key: value}))
        yield


def _restorer(module: Any) -> Callable[[], None]:
    def override(entry: Any) -> Any:
        return entry.user_override.get() if hasattr(entry.user_override, "get") else entry.user_override

    before = [(name, entry, override(entry)) for name, entry in module._config.items()]

    def restore() -> None:
        for name, entry, value in before:
            if override(entry) is not value and entry.alias is None:
                setattr(module, name, value)

    return restore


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
