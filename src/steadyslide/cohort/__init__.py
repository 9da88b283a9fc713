"""Manifests, splits and the demo cohort."""
