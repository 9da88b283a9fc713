"""Bundles, block prediction and result files: ONNX Runtime, and no TensorFlow."""
