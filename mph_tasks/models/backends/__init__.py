"""One `Backend` subclass for each family of lm-eval models.

The CLI reads their declarations before it loads a model. So no module here imports torch, transformers or
lm-eval at its top level.
"""
