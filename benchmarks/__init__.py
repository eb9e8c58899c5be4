"""judgetape beside its peers and floors. Run with scripts/bench."""
