"""The commands that take a study's results or anyone's verdicts."""
