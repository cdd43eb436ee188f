"""A pass that compiles the ops which `annotate` has marked, as torch's `regional_inductor` does."""

import importlib
from collections.abc import Callable
from typing import Any
from unittest import mock

from harness.repro.regions import annotations_of
from harness.run.marks import request_of
from harness.run.targets import Target


def replacing_inductor(compile_region: Callable[..., Any]) -> Any:
    module = importlib.import_module("torch._inductor.standalone_compile")
    return mock.patch.object(module, "standalone_compile", compile_region)


def _inductor() -> Callable[..., Any]:
    # The public function looks this one up at each call, so it does not matter how a pass imported it.
    return importlib.import_module("torch._inductor.standalone_compile").standalone_compile


TARGET = Target(lambda node: request_of(annotations_of(node)), _inductor, replacing_inductor, reads_marks=True)
