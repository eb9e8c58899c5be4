"""Looking after a cassette: counting, verifying, tidying, pruning and renaming."""
