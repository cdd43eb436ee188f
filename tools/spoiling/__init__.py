"""The parts of tools/measure_oracle.py."""
