"""What a rewrite is, and the tools that it is written with. The rewrites are in `rewrites/`."""

from trt_triage.fix.editing.editor import Editor
from trt_triage.fix.editing.nodes import DoesNotFit, known, require
from trt_triage.fix.editing.rewrite import Rewrite
from trt_triage.report import Grade

__all__ = ["DoesNotFit", "Editor", "Grade", "Rewrite", "known", "require"]
