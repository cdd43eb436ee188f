"""From findings to bug reports: blame, known findings, shrinking, grouping and repro files."""
