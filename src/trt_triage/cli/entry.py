"""Choose the command, and turn errors and signals into exit statuses."""

import atexit
import gc
import os
import signal
import sys
from importlib import import_module

from trt_triage.cli import streams
from trt_triage.errors import InputError
from trt_triage.watch.origin import pipe_writer

COMMANDS = {
    "run": "Run a command, show its progress, then diagnose it.",
    "check": "List every blocker in an ONNX model.",
    "reduce": "Cut the smallest model that fails the same way.",
    "fix": "Rewrite a model until it builds, and compare its outputs.",
    "search": "Find patterns by words or by a pasted line.",
    "explain": "Show one pattern in full.",
    "list": "List all patterns.",
    "doctor": "Show the engines, GPU and libraries on this machine.",
    "pattern": "Draft, check and publish patterns.",
    "answer": "Answer a GitHub issue, from a workflow.",
}


def main() -> None:
    # Start-up makes many objects and no garbage, so collecting it costs a tenth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    arguments = sys.argv[1:]
    name = arguments.pop(0) if arguments and arguments[0] in COMMANDS else ""
    if name != "run":  # Its command must get the environment as it is.
        # numpy's BLAS starts threads that spin, on the cores that the engine needs to start.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if not name:
        pipe_writer()  # Before it ends.
    streams.prepare()
    _unwind_on_signals()
    try:
        try:
            module = import_module(f"trt_triage.cli.{name or 'diagnose'}")
            module.app(arguments, prog_name=f"trt-triage {name}".strip())
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (InputError, OSError) as error:
        give_up_output(error)
        sys.exit(2)


def _unwind_on_signals() -> None:
    """Exit by an exception, so that drafts are removed and engines ended."""
    unwinding = False

    def unwind(number: int, _: object) -> None:
        nonlocal unwinding
        # A closing terminal and its shell each send a signal. The second must not stop the cleanup.
        if not unwinding:
            unwinding = True
            sys.exit(128 + number)

    signal.signal(signal.SIGTERM, unwind)
    # Under nohup a hang-up is ignored, and stays so.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, unwind)


def complain(error: Exception) -> None:
    """One line on stderr."""
    from trt_triage.log.mangling import printable

    print("trt-triage:", *printable(str(error)).split(), file=sys.stderr)


def give_up_output(error: Exception) -> None:
    """Say why there is no more of it, unless its reader has left."""
    if not isinstance(error, BrokenPipeError):
        complain(error)
    streams.abandon_stdout()
