"""Build the user's model, and find every blocker with its culprit."""

from trt_triage.check.around import DeployedSession, deployed
from trt_triage.check.bad_shapes import explain_correction, looks_wrong
from trt_triage.check.blockers import BlockerSearch
from trt_triage.check.causes import grouped, with_cause
from trt_triage.check.findings import BadFlags, Blocker, CheckResult, MixedFloats
from trt_triage.check.flags import flags_at_fault
from trt_triage.check.prediction import Prediction, predict
from trt_triage.check.profiles.correction import Correction, correct_profile
from trt_triage.check.profiles.gaps import find_gaps
from trt_triage.engines.builds import Build
from trt_triage.engines.pieces import PieceBuilder
from trt_triage.engines.session import Session
from trt_triage.graph.axes import Axes
from trt_triage.graph.cutting import Cutter
from trt_triage.graph.index import Site
from trt_triage.graph.locate import locate
from trt_triage.graph.protos import label
from trt_triage.graph.runtime.reference import runtime_problem
from trt_triage.graph.source import Source, read_source
from trt_triage.shapes import Profile


def check_model(session: Session, version: str | None = None) -> CheckResult:
    """`version` is the release to answer for, by prediction if the engine is another."""
    source = read_source(session.path)
    _ = source.graph  # Indexed while the engine is at work.
    session = deployed(session, source, version)
    return check_build(session, source, session.job.profile, session.first_build)


def check_build(
    session: DeployedSession, source: Source, profile: Profile, build: Build
) -> CheckResult:
    """The same for any model that has been built."""
    deployment, given = session.deployment, Cutter(source.graph, profile)
    result = CheckResult(source, profile, deployment, session.engine.skipped, build)
    if build.conclusive:
        correction = _correction(session, result, given)
        if build.failure:
            _explain_failure(session, result, given, correction)
        else:
            _doubt_success(result, given, correction)
    if deployment.predicted:
        _add_predicted(result, given, predict(given, deployment.kb, deployment.predicted))
    found, result.blockers = grouped(result.blockers, deployment), []
    for blocker in found:
        tolerated = deployment.converts_floats and isinstance(blocker.cause, MixedFloats)
        (result.tolerated if tolerated else result.blockers).append(blocker)
    return result


def _correction(session: Session, result: CheckResult, given: Cutter) -> Correction | None:
    unshaped = result.build.passed and Axes(given.graph, given.profile).missing
    if not (result.build.blames_profile or unshaped or looks_wrong(given)):
        return None
    correction = correct_profile(session, result.source, given.profile)
    result.corrected, result.runtime_problem = correction is not None, runtime_problem()
    return correction


def _explain_failure(
    session: Session, result: CheckResult, given: Cutter, correction: Correction | None
) -> None:
    first = result.build
    if flags := flags_at_fault(session, result.source.path, given.profile, first):
        result.blockers.append(Blocker(given, first, cause=BadFlags(flags)))
        return None
    if correction is None:
        return _find_blockers(session, result, given, first)
    if first.failure and correction.build.conclusive and not correction.build.fails_like(first):
        shapes = explain_correction(given, correction, locate(given.graph, first.failure))
        site = shapes.site
        result.blockers.append(Blocker(given, first, site, [site.node] if site else [], shapes))
    else:
        result.bad_shapes = explain_correction(given, correction)
    if correction.build.failure:
        _find_blockers(session, result, Cutter(given.graph, correction.profile), correction.build)
    return None


def _doubt_success(result: CheckResult, given: Cutter, correction: Correction | None) -> None:
    """TensorRT accepts some shapes at which the model cannot run."""
    shapes = correction and explain_correction(given, correction)
    if shapes and (
        shapes.correction.refused or shapes.mistakes or shapes.missing or not given.profile
    ):
        result.bad_shapes = shapes
    else:
        result.gaps = find_gaps(given.graph, given.profile)


def _find_blockers(session: Session, result: CheckResult, cutter: Cutter, build: Build) -> None:
    search = BlockerSearch(
        PieceBuilder(session, result.source), cutter, result.deployment.goes_around
    )
    search.run(build)
    result.blockers += [with_cause(blocker, result.deployment) for blocker in search.blockers]
    result.complete, result.untried = search.complete, search.untried


def _add_predicted(result: CheckResult, given: Cutter, found: dict[Prediction, list[Site]]) -> None:
    """A failure on the engine says more than a prediction, unless the release would not fail."""
    misread = {label(s.node) for p, sites in found.items() if p.kind == "misread" for s in sites}
    result.blockers = [
        blocker
        for blocker in result.blockers
        if not (blocker.site and blocker.build and blocker.build.stage == "parse")
        or not misread.issuperset(map(label, blocker.nodes))
    ]
    seen = {label(node) for blocker in result.blockers for node in blocker.nodes}
    for prediction, sites in found.items():
        left = [site for site in sites if label(site.node) not in seen]
        if (left or not sites) and not result.deployment.supplies(prediction.subject):
            nodes = [site.node for site in left]
            result.blockers.append(Blocker(given, None, next(iter(left), None), nodes, prediction))
