"""What this machine offers for confirming a diagnosis, and what is wrong with its set-up."""
