"""Run a pattern's Python, in a child process. That is no sandbox, so the user has to allow it."""

import io
import multiprocessing
import os
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from multiprocessing.pool import Pool
from pathlib import Path
from typing import TypeVar

from trt_triage.authoring.running import TIME_LIMIT, FixFailed, NotRun

_Result = TypeVar("_Result")


class SnippetRunner:
    """One child serves a whole review, since PyTorch takes seconds to import."""

    def __init__(self, *, allowed: bool) -> None:
        self._allowed = allowed
        self._pool: Pool | None = None

    def run(self, folder: Path, function: Callable[..., _Result], *arguments: object) -> _Result:
        """Call the function there, in this folder. Raises FixFailed and NotRun."""
        if not self._allowed:
            raise NotRun("a pattern's Python runs only with --run-python")
        self._pool = self._pool or multiprocessing.get_context("spawn").Pool(1)
        try:
            return self._pool.apply_async(partial(_call, folder, function), arguments).get(
                TIME_LIMIT
            )
        except multiprocessing.TimeoutError as error:
            self.close()
            raise NotRun("its Python gave no result in time") from error

    def close(self) -> None:
        if self._pool:
            self._pool.terminate()
            self._pool = None


def run_script(code: str) -> None:
    exec(code, {"__name__": "__main__"})


def _call(folder: Path, function: Callable[..., _Result], *arguments: object) -> _Result:
    home = Path.cwd()
    os.chdir(folder)
    warnings.simplefilter("ignore")
    try:
        with redirect_stdout(io.StringIO()):
            return function(*arguments)
    except (FixFailed, NotRun):
        raise
    except (Exception, SystemExit) as error:
        said = " ".join(str(error).split())[:400]
        raise FixFailed(f"its Python raises {type(error).__name__}: {said}") from None
    finally:
        os.chdir(home)  # Windows cannot delete a folder that a process is in.
