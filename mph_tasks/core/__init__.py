"""The shared data types, the interaction graph, and the metrics."""
