"""Diagnose TensorRT failures from their logs: `trt_triage.triage(text)` returns a Report."""

from importlib import import_module
from typing import TYPE_CHECKING

from trt_triage.errors import InputError

if TYPE_CHECKING:
    from trt_triage.pipeline import triage
    from trt_triage.report import Report

__all__ = ["InputError", "Report", "triage"]

_HOMES = {"triage": "pipeline", "Report": "report"}


def __getattr__(name: str) -> object:
    """Import on first use, so that each command loads only what it needs."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"trt_triage.{_HOMES[name]}"), name)
