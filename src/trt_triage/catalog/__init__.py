"""The schema of patterns/ and kb/, and the catalogue compiled from them."""

from trt_triage.catalog.catalog import Catalog, Entry, default_catalog, open_catalog
from trt_triage.catalog.pattern import Pattern

__all__ = ["Catalog", "Entry", "Pattern", "default_catalog", "open_catalog"]
