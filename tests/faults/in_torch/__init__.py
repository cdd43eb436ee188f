"""Faults that imitate regressions in torch 2.13. None changes what eager computes.

`witnesses/NAME.py` is a case that each affects.
"""
