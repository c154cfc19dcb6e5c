"""--save-repro: the models, and the commands that show the failure and the fix."""

import shlex
from itertools import count
from pathlib import Path

from trt_triage.confirm.commands import commands
from trt_triage.confirm.models import model_bytes
from trt_triage.errors import InputError
from trt_triage.report import Diagnosis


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
            (target / f"{name}.onnxtxt").write_text(model.model + "\n", encoding="utf-8")
            script += ["", f"# The {name} model.", *commands(model, f"{name}.onnx")]
            if model.stage in ("parse", "build") and model.override_shapes and not model.damage:
                shapes = [arg for arg in model.trtexec_args if "hapes=" in arg]
                check = shlex.join(["trt-triage", "check", f"{name}.onnx", *shapes])
                script += [f"# With no trtexec: {check}"] * (shapes == model.trtexec_args)
        (target / "run.sh").write_text("\n".join(script) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    return target


def _new_folder(parent: Path, name: str) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    candidates = (parent / (f"{name}-{n}" if n > 1 else name) for n in count(1))
    folder = next(path for path in candidates if not path.exists())
    folder.mkdir()
    return folder
