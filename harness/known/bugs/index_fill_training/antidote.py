from dataclasses import replace
from typing import Any
from unittest import mock

import torch
import torch.utils.checkpoint

from harness.known.patches.patching import Patch, around


def index_fill_training() -> Patch:
    """The number of unique elements may be traced, as the backward needs."""

    def unique(original: Any, fake_mode: Any, *args: Any, **kwargs: Any) -> Any:
        if fake_mode.shape_env is None:
            return original(fake_mode, *args, **kwargs)
        settings = replace(fake_mode.shape_env.settings, allow_dynamic_output_shape_ops=True)
        with mock.patch.object(fake_mode.shape_env, "settings", settings):
            return original(fake_mode, *args, **kwargs)

    return around(torch._subclasses.fake_impls, "_unique", unique)
