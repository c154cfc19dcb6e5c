"""The command line. Each command is a module with a typer `app`, imported only when asked for."""

from trt_triage.cli.entry import main

__all__ = ["main"]
