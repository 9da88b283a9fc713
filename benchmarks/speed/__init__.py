"""Whole-slide speed and memory, beside TIAToolbox and Slideflow; see docs/performance.md."""
