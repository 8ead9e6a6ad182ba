"""General-purpose helpers, which import nothing from this package but `errors`."""
