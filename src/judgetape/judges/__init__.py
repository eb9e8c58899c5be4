"""Build a request, send it, read a reply."""
