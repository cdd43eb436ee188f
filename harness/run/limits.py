"""What the harness cannot judge, said so by name. It is neither the user's fault nor torch's."""

import contextlib
from collections.abc import Iterable, Iterator

import torch

from harness.core.errors import UsageError, describe
from harness.run.frames import user_line


def unusual_kinds(tensors: Iterable[torch.Tensor]) -> set[str]:
    """Those for which torch lacks some of the ops that copying and comparing need. Meta and lazy ones are refused."""
    kinds = set()
    for tensor in tensors:
        if torch.nn.parameter.is_lazy(tensor):
            raise UsageError("The case has a lazy module, whose first call makes its parameters. Call it once first.")
        if tensor.is_meta:
            raise UsageError("The case has meta tensors, which hold no values to compare. Give it real ones.")
        if tensor.is_nested:
            kinds.add("nested (jagged)" if tensor.layout == torch.jagged else "nested")
        elif tensor.layout != torch.strided:
            kinds.add(str(tensor.layout).removeprefix("torch."))
        elif tensor.is_quantized:
            kinds.add("quantized")
        elif tensor.dtype == torch.complex32:
            kinds.add("complex32 (complex half)")
        elif tensor.is_floating_point() and tensor.element_size() == 1:
            kinds.add(str(tensor.dtype).removeprefix("torch."))
    return kinds


@contextlib.contextmanager
def naming_the_limit(kinds: set[str]) -> Iterator[None]:
    """`kinds` are filled in while the case runs."""
    try:
        yield
    except Exception as error:
        cause = error.__context__ if isinstance(error, UsageError) else error
        if not (kinds and cause):
            raise
        raise UsageError(
            f"The harness supports {' and '.join(sorted(kinds))} tensors only in part, and cannot judge this case "
            f"({describe(cause)}{user_line(cause)})."
        ) from None
