"""Switching antidotes on. One is a function that gives a context in which the cause of a known finding is cured."""

import contextlib
import importlib
import pkgutil
from collections.abc import Iterator, Sequence
from typing import Any

from harness.core.errors import UsageError, describe
from harness.core.recipe import split_call


@contextlib.contextmanager
def applied(references: Sequence[str]) -> Iterator[None]:
    """Each is MODULE:NAME, or that with arguments."""
    with contextlib.ExitStack() as stack:
        if references:
            config: Any = importlib.import_module("torch.compiler.config")
            # What was compiled without them must not come out of a cache.
            tag = " ".join([config.cache_key_tag, *references])
            stack.enter_context(config.patch(cache_key_tag=tag))
        for reference in references:
            try:
                function, arguments = split_call(reference)
                stack.enter_context(pkgutil.resolve_name(function)(*arguments))
            except Exception as error:
                raise UsageError(f"Cannot apply the antidote {reference} ({describe(error)}).") from None
        yield


def switching_off(*parts: str) -> str:
    """The antidote that does without these parts of torch."""
    return f"harness.known.patches.switches:without({', '.join(map(repr, parts))})"
