"""Manifests, and the slides that a folder holds."""
