"""`trt-triage fix` as a fix, wherever it has a rewrite for a blocker."""

from trt_triage.advise.model.commands import fix_command
from trt_triage.check.bad_shapes import BadShapes
from trt_triage.check.findings import Blocker, CheckResult, OneSource, RuntimeQuantization
from trt_triage.check.prediction import Prediction
from trt_triage.report import Fix, Grade

REPAIR_REMEDY = "repair-model"
_COSTS = {
    Grade.ASSUMED: "It rests on an assumption, which `fix` states.",
    Grade.INTERFACE: "It changes the type or rank of an input or output.",
    Grade.LOSSY: "It changes the numbers, and `fix` measures by how much.",
}


def with_offer(fixes: list[Fix], blocker: Blocker, result: CheckResult) -> list[Fix]:
    """One command serves the whole report, since `fix` writes a model only once all is cleared."""
    offers = [part.offer for part in blocker.parts if part.offer]
    if len(offers) < len(blocker.parts):
        return fixes
    parts = [part for other in result.blockers for part in other.parts]
    grades = [part.offer.grade for part in (*parts, *blocker.parts) if part.offer]
    whole = all(part.offer or isinstance(part.cause, BadShapes) for part in parts)
    names = dict.fromkeys(offer.rewrite for offer in offers)
    what = f"{offers[0].summary}." if len(names) == 1 else f"The rewrites are {', '.join(names)}."
    sentences = [what, *dict.fromkeys(_COSTS.get(offer.grade, "") for offer in offers)]
    sentences += ["It writes a file only once the other blockers are gone too."] * (not whole)
    repair = Fix(
        summary="Repair the ONNX file, with no new export",
        applies=True,
        remedy=REPAIR_REMEDY,
        command=fix_command(result.source.path, result.profile, result.deployment, grades),
        detail=" ".join(filter(None, sentences)),
    )
    others = [fix for fix in fixes if fix.remedy != REPAIR_REMEDY]
    in_source = len(names) == 1 and isinstance(blocker.cause, OneSource | Prediction | None)
    if in_source and offers[0].after and not any(fix.after or fix.code for fix in others):
        summary = "Make the same change in PyTorch, as in this example"
        others.insert(0, Fix(summary=summary, before=offers[0].before, after=offers[0].after))
    place = int(isinstance(blocker.cause, RuntimeQuantization))  # The float model is better.
    return [*others[:place], repair, *others[place:]]
