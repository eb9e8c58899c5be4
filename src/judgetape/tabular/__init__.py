"""Rows from and to files: CSV, TSV, JSON Lines and JSON arrays."""
