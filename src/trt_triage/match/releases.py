"""The releases that a log can be from, when it states none."""

from datetime import date, timedelta

from trt_triage import versions
from trt_triage.catalog.kb import KnowledgeBase
from trt_triage.report import Environment

PREVIEW = timedelta(days=180)
"""Early access builds and containers come months before a release."""
EARLIEST = date(2018, 6, 1)
"""An earlier date is from a clock that was never set."""


def narrowed_releases(environment: Environment, failing: str, kb: KnowledgeBase) -> str | None:
    """By its format, then by the releases that fail so, then by its date; each if it agrees."""
    if environment.tensorrt:
        return None
    known = environment.inferred or ""
    for releases in (failing, _out_by_then(environment, kb)):
        if versions.overlap(known, releases):
            known = versions.both(known, releases)
    return known or None


def _out_by_then(environment: Environment, kb: KnowledgeBase) -> str:
    """A Jetson often has no battery for its clock, so its dates say nothing."""
    logged = environment.logged
    if logged is None or logged < EARLIEST or environment.jetson:
        return ""
    later = (r.version for r in kb.releases if r.released and r.released > logged + PREVIEW)
    return next((f"<{version}" for version in later), "")
