"""Protocols as data, and the one step that runs them."""
