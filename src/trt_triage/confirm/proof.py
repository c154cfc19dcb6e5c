"""Whether the fix that a control applies has been run, as it is printed for this log.

Flags are run now: they make the control. A diagnosis runs no tool and none of a pattern's Python,
so `pattern check` runs those, and the pattern keeps a digest of each run that worked. Another
fix, model or control has another digest, and so is not verified.
"""

import hashlib
import json
import re

from trt_triage.confirm.synthesis import Experiment, unnamed
from trt_triage.report import Method, Paste

_METHODS: dict[tuple[str, ...], Method] = {
    ("flags",): "flags",
    ("command",): "command",
    ("code",): "script",
    ("before", "after"): "export",
}
# The 8 of `[1, 8]` and of `1x8`, but not of `int8`.
_NUMBER = re.compile(r"(?<![\w.])\d+(?:x\d+)*(?![\w.])")


def method(experiment: Experiment) -> Method | None:
    """How to run all that the fix prints. None if no one way does, or there is no proof to run."""
    if (fix := experiment.fix) is None:
        return None
    found = _METHODS.get(tuple(part for part, text in fix.paste._asdict().items() if text))
    return found if found == "flags" or fix.provable else None


def digest(experiment: Experiment) -> str:
    """Of all that a proof rests on, but for the sizes and node names that a log puts in."""
    fix, template = experiment.fix, experiment.template
    assert fix and template.proof
    written = [
        [getattr(fix.way, part) for part in Paste._fields],
        [template.model, template.flags, template.stage, template.damage, template.override_shapes],
        [template.proof.given, template.proof.forward, template.proof.flags],
    ]
    filled = list(fix.paste)
    for model in (experiment.failing, experiment.control):
        filled += [unnamed(model).model, *model.trtexec_args]
    text = json.dumps([written, [_NUMBER.sub("0", text) for text in filled]])
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def what_worked(experiment: Experiment) -> dict[Paste, Method]:
    """For an experiment whose model failed and whose control built."""
    how, proof = method(experiment), experiment.template.proof
    if (
        experiment.fix
        and how
        and (how == "flags" or (proof and digest(experiment) in proof.passed))
    ):
        return {experiment.fix.paste: how}
    return {}
