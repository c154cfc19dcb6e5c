"""What the probes found, in words, with the command that repairs this machine."""
