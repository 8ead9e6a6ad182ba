"""Loading and identifying a model, scoring and generating with it, and caching its results."""
