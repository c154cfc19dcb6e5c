"""The command that takes a diagnosis from a log to the user's own model or machine."""

from trt_triage import shells
from trt_triage.advise.commands import TRTEXEC_BUILD
from trt_triage.match import Analysis, Finding
from trt_triage.report import Diagnosis

_RUN = "trt-triage run --"


def confirm_with(
    finding: Finding, diagnosis: Diagnosis, analysis: Analysis, has_looked: bool
) -> str | None:
    environment = analysis.about(finding).environment
    build = environment.commands.get(TRTEXEC_BUILD, [])
    in_model = diagnosis.phase in ("parse", "build") and any(w.startswith("--onnx=") for w in build)
    if not (in_model or (finding.pattern and finding.pattern.probes and not has_looked)):
        return None
    words = build if in_model else environment.command
    is_trtexec = words in environment.commands.values()
    return f"{_RUN} {shells.join(words, environment.shell) if is_trtexec else 'YOUR_COMMAND'}"
