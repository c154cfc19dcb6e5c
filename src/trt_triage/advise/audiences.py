"""Each way of doing a fix, with the readers that it is for, when there is no log to choose by."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from trt_triage.advise.fixes import fill_fixes
from trt_triage.catalog import Catalog
from trt_triage.catalog.pattern import FixTemplate
from trt_triage.catalog.table import Limited
from trt_triage.catalog.templates import TemplateError, Values
from trt_triage.catalog.ways import UPGRADE
from trt_triage.match import Analysis
from trt_triage.report import Fix, Record

_TRAITS = {
    "python": "Python",
    "cpp": "C++",
    "windows": "Windows",
    "linux": "Linux",
    "sh": "a POSIX shell",
    "cmd": "cmd",
    "powershell": "PowerShell",
    "jetson": "Jetson",
    "rtx": "TensorRT-RTX",
    "onnx": "an ONNX model",
    "pytorch": "a PyTorch model",
    "built": "a run that built an engine",
    "loaded": "a run that loaded an engine",
}


class Recipe(Record):
    """One way to do a fix."""

    product: str | None
    audience: str
    """Such as `DeepStream, not Jetson`. Empty where it is the same for everyone."""
    default: bool
    """It is what a log gets that shows nothing of its program or machine."""
    fix: Fix


def audience(limited: Limited, catalog: Catalog) -> str:
    """Its `only` and `unless` in words."""

    def named(traits: Sequence[str]) -> str:
        return " or ".join(_TRAITS.get(t) or catalog.product(t).name for t in traits)

    only, unless = named(limited.only), named(limited.unless)
    return ", ".join(filter(None, [only, unless and f"not {unless}"]))


def with_traits(analysis: Analysis, traits: Sequence[str]) -> Analysis:
    """The same run, had it shown these too."""
    environment = analysis.environment.model_copy()
    for trait in traits:
        if trait in ("python", "cpp"):
            environment.language = "python" if trait == "python" else "cpp"
        elif trait in ("windows", "cmd", "powershell"):
            environment.windows = True
            environment.shell = "powershell" if trait == "powershell" else "cmd"
        elif trait in ("built", "loaded"):
            environment.events = [*environment.events, trait]
        elif trait in ("linux", "jetson", "rtx", "onnx", "pytorch"):
            setattr(environment, trait, True)
        elif trait not in _TRAITS:
            product = analysis.catalog.product(trait)
            environment.products, environment.front_end = [trait], product.name
            environment.language = product.language
    return replace(analysis, environment=environment)


def recipes(
    template: FixTemplate, values: Values, analysis: Analysis, products: Sequence[str] = ()
) -> list[Recipe]:
    """The run's own ways first; then those for other machines, and for these other products."""
    catalog, found = analysis.catalog, dict[tuple[str | None, str], Recipe]()
    for traits in [(), *_readers(template, catalog, products)]:
        run = with_traits(analysis, traits)
        with suppress(TemplateError):
            own = {**values, "env": run.environment}
            filled = fill_fixes(template, own, run, strict=True) if template.is_for(own) else []
            for chosen, fix in filled:
                name = catalog.product(chosen.product).name if chosen.product else ""
                limits = "" if chosen.way is template else audience(chosen.way, catalog)
                fix.summary = fix.summary.removeprefix(f"{name}: ")
                words = ", ".join(filter(None, [name, limits]))
                recipe = Recipe(product=chosen.product, audience=words, default=not traits, fix=fix)
                found.setdefault((chosen.product, chosen.way.wording), recipe)
    return list(found.values())


def remedy_of(template: FixTemplate) -> str | None:
    return template.remedy or (None if template.has_paste else UPGRADE)


def _readers(
    template: FixTemplate, catalog: Catalog, products: Sequence[str]
) -> Iterator[tuple[str, ...]]:
    """The traits that lead to each way of the fix's remedy."""
    if id := remedy_of(template):
        id = catalog.remedy(id).via or id
        yield from dict.fromkeys((way.only[0],) for way in catalog.remedy(id).way if way.only)
        for product in products:
            yield from dict.fromkeys((product, *way.only[:1]) for way in catalog.ways(product, id))
