"""Making the calls that a cassette lacks: the plan, the cap, live calls and batches."""
