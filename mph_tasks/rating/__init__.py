"""Generation of replies, and their blind rating by people."""
