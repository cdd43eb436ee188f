"""Small helpers for sentences."""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def op_at(name: str, line: str) -> str:
    """Such as: `sin` from case.py:12"""
    return f"`{name}` from {line}" if line else f"`{name}`"
