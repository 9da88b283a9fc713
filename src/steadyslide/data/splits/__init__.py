"""Assigning patients to train, val and test."""
