"""Comparisons: reading them, sampling them from public data sets, and making them up."""
