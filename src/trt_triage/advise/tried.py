"""Which of a diagnosis's fixes are a change of trtexec's flags, and what trying one showed."""

from collections.abc import Iterator
from contextlib import suppress

from trt_triage import shells
from trt_triage.report import Diagnosis, Environment, Fix


def corrected_commands(
    diagnosis: Diagnosis, environment: Environment
) -> Iterator[tuple[Fix, list[str]]]:
    """Up to the first that the model has verified, or that is a cure of another sort."""
    for fix in list(diagnosis.fixes):
        if fix.verified and not fix.verified_by:
            return
        if fix.has_flags and "\n" not in fix.command and fix.applies is not False:
            with suppress(ValueError):
                yield fix, shells.split(fix.command, environment.shell)
        elif fix.kind == "cure":
            return


def record_trial(diagnosis: Diagnosis, fix: Fix, built: bool, engine: str) -> None:
    """A fix that works leads, and one that does not goes last."""
    others = [other for other in diagnosis.fixes if other is not fix]
    diagnosis.fixes = [fix, *others] if built else [*others, fix]
    outcome = "builds with these flags" if built else "still fails with these flags"
    fix.detail = f"Your model {outcome} on {engine}. {fix.detail}".strip()
    fix.verified, fix.verified_by = built, fix.verified_by if built else None
    for other in others if built else ():
        other.verified, other.verified_by = False, None
