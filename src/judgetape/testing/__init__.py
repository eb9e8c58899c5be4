"""Tools that hold a pipeline, ours or a user's, to recorded or known answers."""
