"""The limit on the memory that a model command takes, with all of its child processes."""

import _thread
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING

from trt_triage.engines import Engine, EngineUnavailable
from trt_triage.errors import InputError

if TYPE_CHECKING:
    from psutil import Process

GB = 10**9
ALLOWANCE = 2 * GB
"""On top of twice the model's size."""
_FIRST_LOOK, _EVERY = 0.4, 0.02
_HEADROOM = 0.95
"""Memory goes on growing between two looks."""


@contextmanager
def memory_limit(model: Path, engine: Engine, gigabytes: float | None = None) -> Iterator[None]:
    """Stop the body with an InputError if it needs more. The main thread must run it.

    An engine on a GPU does not count: CUDA's libraries alone can take more than the allowance.
    """
    done = Event()
    exceeded: list[float] = []

    def watch() -> None:
        if done.wait(_FIRST_LOOK):
            return
        limit, on_cpu = gigabytes * GB if gigabytes else 0, True
        with suppress(EngineUnavailable):
            on_cpu = engine.info.device == "cpu"
        while not done.wait(_EVERY):
            used, children = _usage(on_cpu)
            if not limit and used > ALLOWANCE * _HEADROOM:
                limit = ALLOWANCE + 2 * _size(model)
            if limit and used > limit * _HEADROOM:
                exceeded.append(limit)
                _stop(children)
                return

    Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        if exceeded:
            raise InputError(
                f"stopped, because {model.name} needs more than {exceeded[0] / GB:.1f} GB of "
                "memory at these shapes: give smaller ones, or raise --memory-limit"
            )


def _usage(with_engine: bool) -> tuple[int, list["Process"]]:
    import psutil

    own = psutil.Process()
    used, children = own.memory_info().rss, own.children(recursive=True)
    for child in children:
        with suppress(psutil.Error):
            if with_engine or Path((child.cmdline() or [""])[-1]).parent.name == "runtime":
                used += child.memory_info().rss
    return used, children


def _stop(children: list["Process"]) -> None:
    import psutil

    _thread.interrupt_main(signal.SIGTERM)
    for child in children:
        with suppress(psutil.Error):
            child.kill()


def _size(model: Path) -> int:
    from trt_triage.graph.source import read_source
    from trt_triage.graph.weights import weight_bytes

    try:
        return max(weight_bytes(read_source(model).proto), model.stat().st_size)
    except (InputError, OSError):
        return 0
