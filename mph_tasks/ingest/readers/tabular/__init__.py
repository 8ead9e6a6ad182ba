"""Reads tables with one row for each message: CSV, JSON Lines, Parquet and spreadsheets."""
