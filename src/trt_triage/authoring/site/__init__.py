"""`pattern site`: the knowledge base and the manual as static pages."""

from trt_triage.authoring.site.build import build_site

__all__ = ["build_site"]
