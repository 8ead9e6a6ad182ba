"""Generates text: with our own decoder, through an lm-eval model, or at an endpoint."""
