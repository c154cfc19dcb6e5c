"""What the operating system knows and does about child processes."""

import ctypes
import signal
import sys

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_WINDOWS_FAULT = 0xC0000000


def crashed(returncode: int) -> bool:
    return returncode < 0 or returncode >= _WINDOWS_FAULT


def describe_exit(returncode: int) -> str:
    """`Segmentation fault`, as a shell would say, or the exit status."""
    if returncode < 0:
        return signal.strsignal(-returncode) or f"signal {-returncode}"
    return f"exit status 0x{returncode:X}" if crashed(returncode) else f"exit status {returncode}"


def end_with_parent() -> None:
    """Called in a child: have Linux kill it when its parent ends, however that happens."""
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def adopt_orphans() -> None:
    """Have Linux keep every descendant below this process, even one whose own parent has ended."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)
