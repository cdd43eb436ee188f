"""The released home of `UsageError`, which tracebacks showed."""

from harness.core.errors import UsageError

__all__ = ["UsageError"]
