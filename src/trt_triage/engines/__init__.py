"""The TensorRT installations that can run a model, behind one interface."""

from trt_triage.engines.base import (
    TIME_LIMIT,
    Engine,
    EngineChoice,
    EngineInfo,
    EngineUnavailable,
    Job,
    Run,
)
from trt_triage.engines.choose import open_engine
from trt_triage.engines.python import embedded_engine

__all__ = [
    "TIME_LIMIT",
    "Engine",
    "EngineChoice",
    "EngineInfo",
    "EngineUnavailable",
    "Job",
    "Run",
    "embedded_engine",
    "open_engine",
]
