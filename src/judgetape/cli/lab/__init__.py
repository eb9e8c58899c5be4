"""The commands that experiment on a simulated judge."""
