"""Worker processes, budgets and resuming."""
