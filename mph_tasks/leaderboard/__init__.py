"""Validates submitted runs, ranks them, and writes the leaderboard."""
