"""Shapes, and the numbers computed from them, at every size that a profile admits."""
