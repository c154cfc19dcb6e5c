"""Messages to ranked findings: cause before follow-on before noise."""

from trt_triage.match.examining import checked_version, examine
from trt_triage.match.finding import Analysis, Finding

__all__ = ["Analysis", "Finding", "checked_version", "examine"]
