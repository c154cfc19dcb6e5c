"""What the probes read: a process's files, Python, libraries and driver."""
