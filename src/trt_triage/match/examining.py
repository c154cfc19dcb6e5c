"""The whole way from a log to its analysis."""

import re

from trt_triage.catalog import Catalog, default_catalog
from trt_triage.errors import InputError
from trt_triage.log import Chunk, Log, read_log
from trt_triage.match.combining import combine
from trt_triage.match.finding import Analysis
from trt_triage.match.hits import RunScan
from trt_triage.match.ranking import Ranking


def examine(
    text: str | Log, catalog: Catalog | None = None, version: str | None = None
) -> Analysis:
    """Find what went wrong in a log, as text or already read. `version` overrides the log's."""
    catalog = catalog or default_catalog()
    version = version and checked_version(version)
    log = (
        text
        if isinstance(text, Log)
        else read_log([Chunk(text.encode(errors="replace"))], catalog.needles, catalog.vocabulary)
    )
    return combine(log, [Ranking(RunScan(log, run, catalog)) for run in log.runs], catalog, version)


def checked_version(version: str) -> str:
    if not re.fullmatch(r"v?\d{1,2}(\.\d{1,3}){0,3}", version, re.ASCII):
        raise InputError(f"{version!r} is not a TensorRT version: write it as 8.6 or 10.3.0")
    return version.removeprefix("v")
