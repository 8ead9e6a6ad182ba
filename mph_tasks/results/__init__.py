"""Run files: their schema, reading, migration and merging."""
