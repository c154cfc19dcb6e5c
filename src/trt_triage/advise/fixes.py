"""A pattern's fixes, in the terms of the run's product, and in the order to try them."""

import re
from collections.abc import Iterator
from contextlib import suppress

from trt_triage import shells, versions
from trt_triage.advise.commands import TRTEXEC, edit_command
from trt_triage.advise.files import stock_names, with_own_files
from trt_triage.advise.fit import Fit, fit
from trt_triage.catalog.pattern import FixTemplate
from trt_triage.catalog.remedy import Remedy, Way
from trt_triage.catalog.templates import TemplateError, Values, Verbatim, fill, holds, split_flags
from trt_triage.catalog.ways import Chosen, ways_of
from trt_triage.match import Analysis, Finding
from trt_triage.report import FIX_KINDS, Fix, Paste


def fixes_for(finding: Finding, values: Values, analysis: Analysis) -> list[Fix]:
    """Those for the release come first; then cures, workarounds and diagnostics."""
    found: list[tuple[Fix, Fit]] = []
    for template in finding.pattern.fixes_in(finding.case(values)) if finding.pattern else ():
        # Half a fix is worse than none, so one that the log's values break is left out.
        with suppress(TemplateError):
            if template.is_for(values):
                place = 0 if template.first and holds(template.first, values) else len(found)
                found[place:place] = _judged(template, finding, values, analysis)
    # One that cannot be pasted here still says what to do, so its words stay if there is no other.
    if any(fit != Fit.IMPOSSIBLE and analysis.may_be(fix.versions) for fix, fit in found):
        found = [(fix, fit) for fix, fit in found if fit != Fit.IMPOSSIBLE]

    def place_of(each: tuple[Fix, Fit]) -> tuple[bool, int, int, bool]:
        fix, fit = each
        return not analysis.may_be(fix.versions), FIX_KINDS.index(fix.kind), fit, bool(fix.upgrade)

    ordered = sorted(found, key=place_of)
    return [_words_alone(fix) if fit == Fit.IMPOSSIBLE else fix for fix, fit in ordered]


def _words_alone(fix: Fix) -> Fix:
    return fix.model_copy(update={**dict.fromkeys(Paste._fields, ""), "stock": None})


def _judged(
    template: FixTemplate, finding: Finding, values: Values, analysis: Analysis
) -> Iterator[tuple[Fix, Fit]]:
    environment, catalog = analysis.environment, analysis.catalog
    front = [catalog.product(id) for id in environment.products[:1]]
    uses_api = all(product.api or {"python-api", "cpp-api"} & {*product.like} for product in front)
    meant_for = {finding.pattern and finding.pattern.product, *template.only}
    for chosen, fix in fill_fixes(template, values, analysis):
        own = not {*meant_for, chosen.product}.isdisjoint(environment.products[:1])
        # The API and trtexec take any model, so their ways know nothing of where it came from.
        own &= not (chosen.product and front[0].api) if front else False
        yield fix, fit(fix, environment, for_its_product=own, uses_api=uses_api)


def fill_fixes(
    template: FixTemplate, values: Values, analysis: Analysis, *, strict: bool = False
) -> list[tuple[Chosen, Fix]]:
    """One for each way that suits the run. Raises TemplateError."""
    release = fill(template.upgrade, values, strict=strict) or None
    if release and not re.fullmatch(r"\d+(?:\.\d+)*", release):
        raise TemplateError(f"upgrade: {release!r} is not a version")
    ways = ways_of(template, values, analysis.catalog)
    several = len({chosen.product for chosen in ways}) > 1
    fixes = []
    for chosen in ways:
        fix = fill_way(chosen, analysis, strict=strict)
        if chosen.way is not template:
            detail = fill(template.detail, values, strict=strict)
            # A way has a summary only where it is another action than the remedy's.
            if template.summary and not chosen.way.summary:
                fix.summary = fill(template.summary, values, strict=strict)
            fix.detail = f"{detail} {fix.detail}".strip()
            fix.sources = list(dict.fromkeys([*template.sources, *fix.sources]))
            fix.versions = versions.both(template.versions, fix.versions)
            fix.wording += f"\n{template.wording}"
        if several and chosen.product:
            fix.summary = f"{analysis.catalog.product(chosen.product).name}: {fix.summary}"
        fix.kind, fix.upgrade, fix.remedy = template.kind or fix.kind, release, template.remedy
        if release and _comes_with_platform(chosen, analysis):
            fix.kind = "workaround"
        fix.versions = fix.versions or (f"<{release}" if release else "")
        if analysis.mainline:
            fix.applies = versions.in_range(analysis.mainline, fix.versions)
        fixes.append((chosen, fix))
    return fixes


def _comes_with_platform(upgrade: Chosen, analysis: Analysis) -> bool:
    """TensorRT cannot be upgraded alone on a Jetson, or in a product that has no command for it."""
    product = upgrade.product
    bundled = product and product != TRTEXEC and not analysis.catalog.product(product).api
    return analysis.environment.jetson or bool(bundled and not upgrade.way.has_paste)


def fill_way(chosen: Chosen, analysis: Analysis, *, strict: bool = False) -> Fix:
    """Raises TemplateError."""
    way, values, remedy, product = chosen
    written: list[Way | Remedy] = [way, remedy] if remedy else [way]
    sources = way.sources or (analysis.catalog.product(product).sources if product else [])
    fix = Fix(
        kind=remedy.kind if remedy else "cure",
        summary=fill(way.summary or written[-1].summary, values, strict=strict),
        detail=fill(" ".join(each.detail for each in written), values, strict=strict),
        versions=way.versions,
        sources=sources or written[-1].sources,
        wording="\n".join(each.wording for each in written),
        language=way.language,
    )
    _add_paste(fix, chosen, analysis, strict)
    return fix


def _add_paste(fix: Fix, chosen: Chosen, analysis: Analysis, strict: bool) -> None:
    environment, shell = analysis.environment, analysis.environment.shell
    way = with_own_files(chosen.way, environment.files, shell)
    values = {**chosen.values, "own_files": stock_names(environment.files)}
    flags = split_flags(fill(way.flags, values, "sh", strict=strict))
    edited = None
    if way.edit or analysis.may_be(way.versions):
        edited = edit_command(way, flags, environment, analysis.catalog)
    if way.edit and not edited:
        raise TemplateError("its flags do not fit into the log's command")
    if edited and (flags or way.drop) and not way.command and edited.is_in(environment):
        raise TemplateError("the log's command already is so")
    if edited:
        fix.wording += "".join(f"\n{analysis.catalog.commands[n][1].default}" for n in way.edit)
        alone = way.command.startswith("{{ edited") or not way.command
        values["edited"] = Verbatim(
            (shells.command_line if alone else shells.join)(edited.words, shell)
        )
    fix.before, fix.after, fix.code, fix.command, fix.flags = way.paste(
        values, shell, strict=strict
    )
    if edited and (way.edit or not way.command):
        first = [shells.command_line(edited.first, shell)] if edited.first else []
        fix.command = "\n".join([*first, fix.command or str(values["edited"])])
        fix.flags, fix.has_flags = fix.flags if edited.program == TRTEXEC else "", True
        # What was run is these flags alone, so it speaks only for a command that holds them as is.
        if edited.program != TRTEXEC or first or way.command or not set(flags) <= set(edited.words):
            return
    fix.stock = chosen.way.paste(chosen.values)
