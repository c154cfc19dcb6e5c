"""Read-only looks at a machine or a file. Each module here is one probe, and `machine/` reads."""
