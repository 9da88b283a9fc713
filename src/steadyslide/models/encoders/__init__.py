"""Frozen encoders: ONNX graphs that map 8-bit RGB to a grid of features."""
