"""Verdicts as text, JSON, goldens and HTML."""
