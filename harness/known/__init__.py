"""Known findings: bugs whose cause is understood. Each of torch's has a folder in `bugs/`."""
