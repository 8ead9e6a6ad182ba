"""The question `speak`, for a bot in a live chat."""
