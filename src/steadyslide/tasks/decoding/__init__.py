"""Post-processing of a probability map into masks, objects and points."""
