"""Statistics on arrays with one value for each item: intervals, significance tests and clustered errors."""
