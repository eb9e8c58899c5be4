"""The study file, and following its judgments through a cassette: replay and baselines."""
