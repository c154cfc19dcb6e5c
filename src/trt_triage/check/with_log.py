"""`--model`: where a log's failures are in the model, and which of its blockers they are."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from trt_triage.check.bad_shapes import BadShapes
from trt_triage.check.deployment import RtxOnly
from trt_triage.check.findings import Blocker, CheckResult
from trt_triage.check.profiles.correction import likely_profile
from trt_triage.graph.culprits import Culprit, find_culprit
from trt_triage.graph.index import Site
from trt_triage.graph.locate import locate
from trt_triage.graph.protos import label
from trt_triage.graph.source import read_source
from trt_triage.graph.tracing import TracedGraph
from trt_triage.match import Analysis, Finding
from trt_triage.shapes import Profile


class Located(NamedTuple):
    """One of the log's failures."""

    same: Blocker | None = None
    """The model fails here as it did in the log."""
    site: Site | None = None
    culprit: Culprit | None = None
    at_node: Blocker | None = None
    """The model fails at that node, in another way."""


class LogMatch(NamedTuple):
    path: Path
    profile: Profile
    traced: TracedGraph
    checked: CheckResult | None
    findings: list[Located]
    unreached: list[Blocker]
    """Those that the log had not come to."""
    stranger: str | None
    """An input that the log's run had, and the model lacks."""
    shapes_guessed: bool


def match_log(
    analysis: Analysis, path: Path, profile: Profile, checked: CheckResult | None
) -> LogMatch:
    """`checked` is None if no engine was run."""
    source, rtx = checked.source if checked else read_source(path), analysis.environment.rtx
    # Only trtexec's banner shows that a run had no shapes, rather than shapes it did not print.
    known = bool(profile or analysis.environment.command)
    traced = TracedGraph(source.graph, profile if known else likely_profile(source))
    # A run that got as far as a node had the inputs that its flags name.
    strangers = (name for name in profile if name not in source.graph.inputs)
    stranger = next(strangers, None) if any(f.node for f in analysis.findings) else None
    left = [
        blocker
        for blocker in (checked.blockers if checked else ())
        if (known and not stranger) or not isinstance(blocker.cause, BadShapes)
    ]
    findings = []
    for finding in analysis.findings:
        if same := next(
            (b for b in left if any(_fails_alike(p, finding, rtx) for p in b.parts)), None
        ):
            findings.append(Located(same))
        elif foreseen := next(_foreseen(left, finding, traced), None):
            same = foreseen[0]
            findings.append(Located(None, foreseen[1], None, same))
        elif site := locate(traced.graph, finding):
            same = next((b for b in left if label(site.node) in map(label, b.nodes)), None)
            findings.append(Located(None, site, find_culprit(traced, site, finding), same))
        else:
            findings.append(Located())
        left = [blocker for blocker in left if blocker is not same]
    guessed = not known and bool(traced.profile)
    return LogMatch(path, profile, traced, checked, findings, left, stranger, guessed)


def _foreseen(
    blockers: list[Blocker], logged: Finding, traced: TracedGraph
) -> Iterator[tuple[Blocker, Site]]:
    """The predictions that a log bears out, though it names only the operator."""
    if logged.op and locate(traced.graph, logged) is None:
        for blocker in blockers:
            predicted = (part for part in blocker.parts if part.build is None)
            yield from ((blocker, p.site) for p in predicted if p.site and p.op == logged.op)


def _fails_alike(blocker: Blocker, logged: Finding, rtx: bool) -> bool:
    cause, failure = blocker.cause, blocker.failure
    if failure is None or (isinstance(cause, RtxOnly) and (cause.needs_gpu or not rtx)):
        return False
    # With bad shapes, releases differ in the node at which they notice.
    return logged.same_failure(
        replace(failure, op=None) if isinstance(cause, BadShapes) else failure
    )
