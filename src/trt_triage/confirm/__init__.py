"""Proof: small models that fail the way a log did, run on a real TensorRT."""
