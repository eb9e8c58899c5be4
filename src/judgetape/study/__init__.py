"""The study file, and what is done with it: plan, record, replay, check."""
