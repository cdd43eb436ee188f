"""regional-harness"""
