"""Detects the private data in a text. `masker.py` combines the detectors."""
