"""Probing: classifiers that predict properties of a conversation from a model's hidden states."""
