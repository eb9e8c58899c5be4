"""Judges that are Python functions."""
