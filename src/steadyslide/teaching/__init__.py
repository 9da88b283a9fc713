"""A model from a few strokes: a linear head on frozen features."""
