"""`selfcheck`: judges with known answers, run through the pipeline."""
