"""Worker processes with limits, in which a crash or a hang is an outcome like any other."""
