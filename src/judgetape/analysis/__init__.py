"""From judgments to estimates, contrasts and intervals."""
