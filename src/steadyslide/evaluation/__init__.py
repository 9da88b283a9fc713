"""Metrics, calibration, simulated domains and the choice of a run."""
