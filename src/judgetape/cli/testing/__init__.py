"""The commands that hold a pipeline to known answers."""
