"""Annotations as text that is the same in every process."""

import re
from collections.abc import Mapping
from typing import Any

from harness.core.graphs import Marks, Request
from harness.core.settings import COMPILE_KEY


def canonical(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{canonical(key)}: {canonical(each)}" for key, each in value.items())) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(canonical, value)) + "]"
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(canonical, value))) + "}"
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def marks_of(annotations: Mapping[Any, Any]) -> Marks:
    return {str(key): canonical(value) for key, value in annotations.items()}


def request_of(annotations: Mapping[Any, Any]) -> Request | None:
    if COMPILE_KEY not in annotations:
        return None
    value = annotations[COMPILE_KEY]
    if not isinstance(value, Mapping):
        return Request()
    region_id = value.get("inductor_region")
    if isinstance(region_id, bool | float) and region_id % 1 == 0:
        region_id = int(region_id)  # ids are compared as Python compares them
    configs = value.get("inductor_configs")
    return Request(
        canonical(region_id) if "inductor_region" in value else None,
        tuple(sorted(marks_of(configs).items())) if isinstance(configs, Mapping) else (),
    )
