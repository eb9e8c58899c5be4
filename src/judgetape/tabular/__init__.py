"""Rows from and to files: CSV, TSV, JSON, Parquet and spreadsheets."""
