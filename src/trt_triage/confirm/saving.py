"""--save-repro: the models, and the commands that show the failure and its control."""

import shlex
from itertools import count
from pathlib import Path

from trt_triage.confirm.commands import commands
from trt_triage.confirm.models import model_bytes
from trt_triage.errors import InputError
from trt_triage.report import Diagnosis

_HEADINGS = {"failing": "# The failing model.", "fixed": "# Its control, with one thing changed."}


def save(diagnosis: Diagnosis, folder: Path) -> Path | None:
    """Write into a new folder inside `folder`, and return it. None if there is no reproducer."""
    confirmation = diagnosis.confirmation
    if not (confirmation.reproducer and confirmation.control):
        return None
    script = ["#!/bin/sh", f"# {' '.join(confirmation.detail.split())}", 'cd "$(dirname "$0")"']
    try:
        target = _new_folder(folder, diagnosis.pattern or "unknown")
        for name, model in (("failing", confirmation.reproducer), ("fixed", confirmation.control)):
            (target / f"{name}.onnx").write_bytes(model_bytes(model))
            _write_lines(target / f"{name}.onnxtxt", [model.model])
            script += ["", _HEADINGS[name], *commands(model, f"{name}.onnx")]
            if model.stage in ("parse", "build") and model.override_shapes and not model.damage:
                shapes = [arg for arg in model.trtexec_args if "hapes=" in arg]
                check = shlex.join(["trt-triage", "check", f"{name}.onnx", *shapes])
                script += [f"# With no trtexec: {check}"] * (shapes == model.trtexec_args)
        _write_lines(target / "run.sh", script)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    return target


def _write_lines(path: Path, lines: list[str]) -> None:
    """With LF on Windows too: to `sh`, a carriage return is part of the line's last word."""
    path.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")


def _new_folder(parent: Path, name: str) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    candidates = (parent / (f"{name}-{n}" if n > 1 else name) for n in count(1))
    folder = next(path for path in candidates if not path.exists())
    folder.mkdir()
    return folder
