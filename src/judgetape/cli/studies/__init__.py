"""The commands that start, record and look after a study."""
