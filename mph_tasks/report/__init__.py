"""Turns the numbers from `analysis` into a `Document` of sections, and renders it."""
