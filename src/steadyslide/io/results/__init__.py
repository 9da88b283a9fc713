"""One result folder for each slide, with whole-file writes and resuming."""
