"""Findings and their context to a Report: the cause in the log's values, and the fixes that fit."""

from trt_triage.advise.diagnosis import describe, write_report

__all__ = ["describe", "write_report"]
