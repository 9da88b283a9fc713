"""The training report and other pictures."""
