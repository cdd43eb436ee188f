"""From a case file to an Observation: eager, the entry points, the depths and the recorder."""
