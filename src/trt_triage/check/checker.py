"""Build the user's model, and find every blocker with its culprit."""

from trt_triage.check.bad_shapes import explain_correction, looks_wrong
from trt_triage.check.blockers import BlockerSearch
from trt_triage.check.causes import grouped, with_cause
from trt_triage.check.findings import Blocker, CheckResult, RtxOnly
from trt_triage.check.prediction import Prediction, predict
from trt_triage.check.profiles.correction import Correction, correct_profile
from trt_triage.check.profiles.gaps import find_gaps
from trt_triage.engines.builds import Build
from trt_triage.engines.pieces import PieceBuilder
from trt_triage.engines.session import Session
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
    return check_build(session, source, session.job.profile, session.first_build, version)


def check_build(
    session: Session, source: Source, profile: Profile, build: Build, version: str | None
) -> CheckResult:
    """The same for any model that has been built."""
    engine, given = session.engine, Cutter(source.graph, profile)
    result = CheckResult(source, profile, engine.info, engine.skipped, build, version)
    if build.conclusive:
        correction = _correction(session, result, given)
        if build.failure:
            _explain_failure(session, result, given, correction)
        else:
            _doubt_success(result, given, correction)
    if version and engine.info.needs_prediction(version):
        _add_predicted(result, given, predict(given, session.catalog.kb, version))
    result.blockers = grouped(result.blockers)
    return result


def _correction(session: Session, result: CheckResult, given: Cutter) -> Correction | None:
    if not (result.build.blames_profile or looks_wrong(given)):
        return None
    correction = correct_profile(session, result.source, given.profile)
    result.corrected, result.runtime_problem = correction is not None, runtime_problem()
    return correction


def _explain_failure(
    session: Session, result: CheckResult, given: Cutter, correction: Correction | None
) -> None:
    first = result.build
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
    if shapes and (shapes.correction.refused or shapes.mistakes or not given.profile):
        result.bad_shapes = shapes
    else:
        result.gaps = find_gaps(given.graph, given.profile)


def _find_blockers(session: Session, result: CheckResult, cutter: Cutter, build: Build) -> None:
    search = BlockerSearch(PieceBuilder(session, result.source), cutter)
    search.run(build)
    result.blockers += [with_cause(blocker, session) for blocker in search.blockers]
    result.complete, result.untried = search.complete, search.untried


def _add_predicted(result: CheckResult, given: Cutter, found: dict[Prediction, list[Site]]) -> None:
    """What only RTX lacks does not block another release; what that release lacks does."""
    predicted = [
        Blocker(given, None, sites[0] if sites else None, [s.node for s in sites], prediction)
        for prediction, sites in found.items()
    ]
    real = [blocker for blocker in result.blockers if not isinstance(blocker.cause, RtxOnly)]
    rtx_only = [blocker for blocker in result.blockers if isinstance(blocker.cause, RtxOnly)]
    seen = {label(node) for blocker in real for node in blocker.nodes}
    result.excused = [b for b in rtx_only if all(b.op != other.op for other in predicted)]
    result.blockers = real + [b for b in predicted if not (b.site and label(b.site.node) in seen)]
    result.predicted = True
