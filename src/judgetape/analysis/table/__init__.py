"""The judgment table: anyone's verdicts in, and ours out."""
