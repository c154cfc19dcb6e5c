"""The whole of `check`: the blockers, and the rewrites that `fix` has for them."""

from trt_triage.check.checker import check_model
from trt_triage.check.findings import CheckResult
from trt_triage.check.half import check_half
from trt_triage.engines.session import Session
from trt_triage.versions import in_range

_WITH_IDIOMS = "<8.5"
"""The releases that refuse something which only a rewrite's `needed_by` tells of."""


def check_and_offer(session: Session, version: str | None = None) -> CheckResult:
    result = check_model(session, version)
    if not result.blockers and result.build.passed:
        session.progress("checking the range of FP16")
        profile = result.bad_shapes.correction.profile if result.bad_shapes else result.profile
        result.half = check_half(result.source, profile, session.command)
    release = result.deployment.predicted
    if result.blockers or result.tolerated or (release and in_range(release, _WITH_IDIOMS)):
        # It loads onnx-ir, which a sound model can spare.
        from trt_triage.fix.offers import add_offers

        session.progress("looking for rewrites")
        add_offers(result)
    return result
