"""Small, reversible patches of torch. Each cures the cause of a known finding, and is named after it.

An antidote is a function that returns a context manager. A repro may hold its source, so it uses only torch.
"""

import contextlib
import importlib
import pkgutil
from collections.abc import Iterator, Sequence
from typing import Any

from harness.core.errors import UsageError, describe


@contextlib.contextmanager
def applied(references: Sequence[str]) -> Iterator[None]:
    """Each is MODULE:NAME."""
    with contextlib.ExitStack() as stack:
        if references:
            config: Any = importlib.import_module("torch.compiler.config")
            # What was compiled without them must not come out of a cache.
            tag = " ".join([config.cache_key_tag, *references])
            stack.enter_context(config.patch(cache_key_tag=tag))
        for reference in references:
            try:
                stack.enter_context(pkgutil.resolve_name(reference)())
            except Exception as error:
                raise UsageError(f"Cannot apply the antidote {reference} ({describe(error)}).") from None
        yield
