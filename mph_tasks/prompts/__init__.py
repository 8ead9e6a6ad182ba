"""Renders an item as a prompt, from the templates in `templates/prompts`."""
