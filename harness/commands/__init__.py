"""One file for each command. Each has `run(arguments)`, which returns the exit code."""
