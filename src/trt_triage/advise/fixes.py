"""A pattern's fixes, filled in and ordered for the log's version and platform."""

from contextlib import suppress

from trt_triage import versions
from trt_triage.catalog.kb import KnowledgeBase
from trt_triage.catalog.pattern import FixTemplate
from trt_triage.catalog.templates import TemplateError, Values, fill, holds
from trt_triage.match import Analysis, Finding
from trt_triage.report import Fix


def fixes_for(finding: Finding, values: Values, analysis: Analysis) -> list[Fix]:
    """Those that can fit come first, in the pattern's order, with upgrading last among them."""
    fixes: list[Fix] = []
    for template in finding.pattern.fix if finding.pattern else ():
        # Half a fix is worse than none, so one that the log's values break is left out.
        with suppress(TemplateError):
            if holds(template.when, values):
                first = template.first and holds(template.first, values)
                fixes.insert(0 if first else len(fixes), fill_fix(template, values, analysis))
    return sorted(fixes, key=lambda fix: (not analysis.may_be(fix.versions), bool(fix.upgrade)))


def fill_fix(
    template: FixTemplate, values: Values, analysis: Analysis, *, strict: bool = False
) -> Fix:
    """Raises TemplateError."""
    fix = Fix(
        summary=fill(template.summary, values, strict=strict),
        versions=template.versions,
        sources=template.sources,
        wording=template.wording,
        detail=fill(template.detail, values, strict=strict),
        language=template.language,
        upgrade=fill(template.upgrade, values, strict=strict) or None,
        **template.paste(values, strict=strict)._asdict(),
    )
    if fix.upgrade:
        _describe_upgrade(fix, fix.upgrade, analysis)
    if analysis.mainline:
        fix.applies = versions.in_range(analysis.mainline, fix.versions)
    return fix


def _describe_upgrade(fix: Fix, release: str, analysis: Analysis) -> None:
    try:
        versions.parse(release)
    except ValueError as error:
        raise TemplateError(f"upgrade: {release!r} is not a version") from error
    fix.versions = fix.versions or f"<{release}"
    need = _jetpack_for(release, analysis.catalog.kb)
    env = analysis.environment
    if env.jetson or not (env.windows or env.gpu):
        fix.detail += f" On a Jetson, JetPack fixes the TensorRT version: {need}"
    if not fix.command and not env.jetson:
        fix.command = f'pip install "{_requirement(release, analysis.catalog.kb)}"'
        if env.front_end == "trtexec":
            fix.detail += (
                " pip's package has no trtexec: take that from NVIDIA's archive or container."
            )
    fix.detail = fix.detail.strip()


def _requirement(release: str, kb: KnowledgeBase) -> str:
    """The nearest major version with wheels: each later one removes API that the user may need."""
    later = (r for r in kb.releases if r.python and versions.in_range(r.version, f">={release}"))
    if (first := next(later, None)) is None:
        return f"tensorrt>={release}"
    return f"tensorrt>={first.version},<{versions.after(versions.shorten(first.version, 1))}"


def _jetpack_for(release: str, kb: KnowledgeBase) -> str:
    jetpack, known = kb.first_jetpack(release), kb.platforms.jetpacks
    if jetpack is None:
        return "none that we know of has this release."
    able = {board for later in known[known.index(jetpack) :] for board in later.boards}
    left = dict.fromkeys(board for j in known for board in j.boards if board not in able)
    names = " and ".join(", ".join(left).rsplit(", ", 1))
    return f"this takes JetPack {jetpack.jetpack} or later" + (
        f", which {names} cannot run." if left else "."
    )
