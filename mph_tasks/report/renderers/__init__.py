"""Converts a `Document` to an output format."""
