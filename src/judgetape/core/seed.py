"""The paper's seed. It is the default for samples, simulated judges and intervals."""

DEFAULT_SEED = 20260803
