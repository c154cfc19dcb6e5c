"""Read, trace, cut and run an ONNX model."""
