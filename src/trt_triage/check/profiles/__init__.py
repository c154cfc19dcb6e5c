"""Optimization profiles: their axes, the sizes that work, and how to correct one."""
