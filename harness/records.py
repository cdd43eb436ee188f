"""The released home of names that are now in `harness.core`."""

from harness.core.findings import Finding, Verdict
from harness.core.graphs import Graph, Marks, Op, Region, Request

__all__ = ["Finding", "Graph", "Marks", "Op", "Region", "Request", "Verdict"]
