"""The parts of a report that are more than one table: each is a function that gives blocks."""
