"""The store of recorded calls."""
