"""The type and shape of every tensor at given input shapes, without running the model."""

from trt_triage.graph.tracing.facts import Fact
from trt_triage.graph.tracing.trace import Conflict, Trace, Tracer

__all__ = ["Conflict", "Fact", "Trace", "Tracer"]
