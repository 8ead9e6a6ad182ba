"""Converts chat exports to conversations: reading, participants, masking and sampling."""
