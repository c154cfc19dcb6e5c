"""Facts about TensorRT that hold without a log."""

from trt_triage.catalog.kb.lookups import KnowledgeBase

__all__ = ["KnowledgeBase"]
