"""Geometry, morphology, metrics, files and errors: what knows nothing of slides or settings."""
