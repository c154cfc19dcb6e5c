"""Watch a command or a stream while it runs, and diagnose it."""
