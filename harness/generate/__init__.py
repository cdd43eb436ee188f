"""Programs that are valid by construction, drawn by Hypothesis or from a seed."""
