"""Writing results without ever overwriting a file."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from trt_triage.errors import InputError


def require_new(path: Path) -> None:
    """Refuse before the slow work, rather than after it."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists already; choose a new name")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


@contextmanager
def new_files(*paths: Path) -> Iterator[None]:
    """Claim these names for the body to write, and remove the files if it fails."""
    with ExitStack() as undo:
        try:
            for path in paths:
                require_new(path)
                path.touch(exist_ok=False)
                undo.callback(path.unlink, missing_ok=True)
            yield
        except OSError as error:
            raise InputError(f"cannot write {paths[0]}: {error.strerror}") from error
        undo.pop_all()
