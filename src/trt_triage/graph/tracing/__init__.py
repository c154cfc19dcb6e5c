"""The type and shape of every tensor at given input shapes, without running the model."""

from trt_triage.graph.tracing.tensors import TensorInfo
from trt_triage.graph.tracing.trace import Conflict, Trace, TracedGraph, Tracer

__all__ = ["Conflict", "TensorInfo", "Trace", "TracedGraph", "Tracer"]
