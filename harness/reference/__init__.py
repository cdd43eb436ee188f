"""A regional compiler that follows every rule, and `scope` for marking whole modules.

It needs only torch, and shares no code with the checks.
"""

from harness.reference.compiler import aot_eager_regional_inductor, compile_fx_annotated_nodes_with_inductor
from harness.reference.cse import min_cut_partition
from harness.reference.cutting import cut_by_annotation
from harness.reference.scoping import MarkLostWarning, scope

__all__ = [
    "MarkLostWarning",
    "aot_eager_regional_inductor",
    "compile_fx_annotated_nodes_with_inductor",
    "cut_by_annotation",
    "min_cut_partition",
    "scope",
]
