"""Which engine to use."""

from trt_triage.confirm.engines.base import Engine, EngineChoice
from trt_triage.confirm.engines.python import embedded_engine


def open_engine(choice: EngineChoice = EngineChoice(), near: str | None = None) -> Engine:
    """Start the engine nearest the TensorRT version `near`, and return without waiting for it."""
    return embedded_engine()
