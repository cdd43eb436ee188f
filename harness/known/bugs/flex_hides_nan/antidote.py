from unittest import mock

from torch._inductor.codegen import cpp_flex_attention_template

from harness.known.patches.patching import Patch


def flex_hides_nan() -> Patch:
    """A row's largest score is NaN if any is."""
    template = cpp_flex_attention_template.SOFTMAX_FUSIONS.replace("std::max(", "max_propagate_nan(")
    return mock.patch.object(cpp_flex_attention_template, "SOFTMAX_FUSIONS", template)
