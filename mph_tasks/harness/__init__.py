"""The adapter to lm-eval."""
