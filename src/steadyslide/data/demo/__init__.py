"""A small synthetic cohort with known truth."""
