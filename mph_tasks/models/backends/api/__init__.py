"""The formats, errors, credentials and transports of HTTP APIs."""
