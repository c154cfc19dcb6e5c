"""Diagnose TensorRT failures from their logs."""
