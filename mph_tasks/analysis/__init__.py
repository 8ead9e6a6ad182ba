"""Computes numbers from results. Nothing here formats text."""
