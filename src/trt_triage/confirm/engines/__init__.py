"""The TensorRT installations that can run a model, behind one interface."""
