"""Running models on ONNX Runtime, and the inputs to run them on."""
