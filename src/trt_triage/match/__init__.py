"""Messages to ranked findings: cause before follow-on before noise."""

import re
from collections.abc import Iterable

from trt_triage.catalog import Catalog, default_catalog
from trt_triage.errors import InputError
from trt_triage.log import read_log
from trt_triage.log.runs import reports_success
from trt_triage.match.finding import Analysis, Finding
from trt_triage.match.hits import RunScan
from trt_triage.match.ranking import MAX_FINDINGS, Ranking
from trt_triage.report import Outcome
from trt_triage.versions import is_rtx

__all__ = ["Analysis", "Finding", "checked_version", "examine"]


def examine(
    text: str | Iterable[bytes], catalog: Catalog | None = None, version: str | None = None
) -> Analysis:
    """Find what went wrong in a log, given whole or in chunks. `version` overrides the log's."""
    catalog = catalog or default_catalog()
    version = version and checked_version(version)
    chunks = [text.encode(errors="replace")] if isinstance(text, str) else text
    log = read_log(chunks, catalog.needles)
    rankings = [Ranking(RunScan(log, run, catalog)) for run in log.runs]
    failed = (run for run, ranking in zip(log.runs, rankings, strict=True) if ranking.failures)
    environment = log.environment(next(failed, None))
    if version:
        stated = {"tensorrt": version, "inferred": None, "rtx": is_rtx(version)}
        environment = environment.model_copy(update=stated)
    findings = _merge(ranking.failures for ranking in rankings)
    unfinished = any(run.verdict == "unfinished" for run in log.runs[-1:])
    outcome: Outcome = "failed" if findings else "inconclusive"
    if not findings and not unfinished and any(map(reports_success, log.messages)):
        outcome = "succeeded"
    warnings = _merge(ranking.warnings for ranking in rankings)
    has_stderr = any(message.severity in ("error", "warning") for message in log.messages)
    return Analysis(
        outcome, environment, findings, warnings, catalog, unfinished, log.overflowed, has_stderr
    )


def checked_version(version: str) -> str:
    if not re.fullmatch(r"v?\d{1,2}(\.\d{1,3}){0,3}", version, re.ASCII):
        raise InputError(f"{version!r} is not a TensorRT version: write it as 8.6 or 10.3.0")
    return version.removeprefix("v")


def _merge(runs: Iterable[list[Finding]]) -> list[Finding]:
    """Count what several runs have in common once, and drop bare endings beside real causes."""
    merged: list[Finding] = []
    for findings in runs:
        for finding in findings:
            if earlier := next((f for f in merged if f.same_failure(finding)), None):
                earlier.repeats += finding.repeats
            elif len(merged) < MAX_FINDINGS:
                merged.append(finding)
    return [f for f in merged if f.id or not f.pattern] or merged
