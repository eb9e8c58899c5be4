"""Why a lock fails, measured on the recorded verdicts with no model of the judge in between."""
