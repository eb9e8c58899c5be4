"""Results, plans and calls as plain text."""
