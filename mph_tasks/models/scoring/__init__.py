"""Computes log-probabilities, hidden states and greedy continuations from token ids."""

# Part of every cache key. Increment it with any change that can alter a score.
VERSION = 4
