"""Repros. Their functions need only torch, and are copied into a repro file by source."""
