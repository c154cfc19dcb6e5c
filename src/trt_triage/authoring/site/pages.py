"""The pages that are made from patterns/ and kb/."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from trt_triage import versions
from trt_triage.advise.fixes import fixes_for
from trt_triage.advise.prose import title_and_cause
from trt_triage.advise.reference import Article, Option, article, blank_run, option
from trt_triage.authoring.site.page import Page
from trt_triage.catalog import Catalog, sources
from trt_triage.catalog.kb.tables import Api, Name
from trt_triage.catalog.pattern import FixTemplate
from trt_triage.match import Finding, examine
from trt_triage.match.wording import core_message
from trt_triage.render import markup, reference
from trt_triage.render.addresses import page_of

TEMPLATES = Path(__file__).parent / "templates"
MISSING_OPERATOR = "unsupported-operator"
"""The pattern whose answer for an operator is on that operator's page."""

TABLES = {
    "releases": ("TensorRT releases", "releases"),
    "jetpack": ("JetPack", "platforms"),
    "deepstream": ("DeepStream", "platforms"),
    "gpus": ("GPUs", "gpus"),
    "types": ("Data types", "limits"),
    "flags": ("trtexec flags", "flags"),
    "api": ("Python and C++ API", "api"),
}
"""Each with its title, and its file in kb/."""
_LOOKED_UP_IN = {
    **dict.fromkeys(("operator", "custom_operator", "limit"), ("operator", "operators")),
    **dict.fromkeys(("jetpack", "first_jetpack"), ("JetPack", "tables/jetpack")),
    "release": ("release", "tables/releases"),
    "gpu": ("GPU", "tables/gpus"),
    "data_type": ("data type", "tables/types"),
    "flag": ("flag", "tables/flags"),
    "api": ("name", "tables/api"),
}
_ROLES = {
    "cause": "Error",
    "symptom": "Error",
    "follow-on": "Closing line",
    "warning": "Warning",
    "harmless": "Harmless",
}


class Pages:
    def __init__(self, catalog: Catalog, files: Mapping[str, Path], repository: str) -> None:
        self.catalog, self.kb, self._files = catalog, catalog.kb, files
        self.articles = {entry.id: article(catalog, entry) for entry in catalog.entries()}
        self.products = {id: catalog.product(id) for id in catalog.ids("products")}
        self._environment = markup.markdown_environment(TEMPLATES)
        # `path` is for our own names of pages, which need no escaping.
        self._environment.filters |= {**reference.FILTERS, "path": markup.Safe}
        self._environment.globals |= {"site": self, "kb": self.kb, "repository": repository}

    def __iter__(self) -> Iterator[Page]:
        yield self._page("index", "index", "TensorRT errors", None)
        yield self._page("errors", "errors", "All errors", None)
        for stage in self.stages:
            title = self.group(stage)[0]
            yield self._page("stage", self.group(stage)[1], title, None, stage=stage)
        yield from map(self._error, self.articles.values())
        yield self._page("products", "products", "Products", None)
        yield from map(self._product, self.products)
        yield self._page("operators", "operators", "Operators", sources.KB / "operators.toml")
        yield from map(self._operator, self.operators)
        for name, (title, file) in TABLES.items():
            source = sources.KB / f"{file}.toml"
            page = self._page(f"tables/{name}", f"tables/{name}", title, source)
            page.section, page.text = "Table", page.markdown
            yield page

    @cached_property
    def stages(self) -> list[str]:
        """The folders of patterns that are not a product's."""
        return sorted({found.stage for found in self.articles.values()} - self.products.keys())

    @cached_property
    def operators(self) -> dict[str, str]:
        """The page of each operator that some release lacks or limits."""
        oldest, limited = self.kb.releases[0].version, {n for i in self.kb.limits for n in i.ops}
        names = [
            name
            for name, known in self.kb.operators.items()
            if name in limited or not known.exists(oldest) or known.fails_on_rtx_alone
        ]
        pages: dict[str, str] = {}
        for name in dict.fromkeys([*sorted(names), *self.kb.custom_operators]):
            page = f"operators/{_slug(name)}"
            # Some file systems take no notice of case.
            pages[name] = page + "-2" * (page.lower() in map(str.lower, pages.values()))
        return pages

    @cached_property
    def columns(self) -> list[str]:
        """The releases of the operator table: each that a JetPack ships, and the newest."""
        shipped = [self.kb.release(jetpack.tensorrt) for jetpack in self.kb.platforms.jetpacks]
        return sorted({self.kb.newest, *(r.version for r in shipped if r)}, key=versions.parse)

    @property
    def api(self) -> dict[str, Name]:
        return Api.model_validate(self.catalog.kb_data("api")).by_name()

    def group(self, stage: str) -> tuple[str, str]:
        """The title and the page of the list that a folder's patterns are in."""
        if stage in self.products:
            return self.products[stage].name, f"products/{stage}"
        return stage.capitalize().replace("Pytorch", "PyTorch"), f"{_slug(stage)}-errors"

    def listed(self, stage: str) -> list[Article]:
        """A folder's patterns, and for a product also those that name it."""
        own = (a for a in self.articles.values() if stage in (a.stage, self._product_of(a)))
        return sorted(own, key=lambda found: found.title.lstrip("`‹").lower())

    def changes(self, names: Mapping[str, Name]) -> list[Name]:
        """Those that came or went."""
        return [name for _, name in sorted(names.items()) if name.versions or name.advice]

    def _product_of(self, found: Article) -> str | None:
        return self.catalog.pattern(found.id).product

    def _page(
        self, template: str, name: str, title: str, source: Path | None, **values: object
    ) -> Page:
        text = self._environment.get_template(f"{template}.md.j2").render(title=title, **values)
        return Page(name, title, markup.tidy(text), source)

    def _error(self, found: Article) -> Page:
        page = self._page(
            "error",
            page_of(found.id),
            found.title,
            self._files[found.id],
            article=found,
            related=[self.articles[id] for id in sorted(self._related[found.id])],
            tables=list(dict.fromkeys(filter(None, map(_LOOKED_UP_IN.get, found.depends_on)))),
        )
        page.section = f"{_ROLES[found.role]} · {self.group(found.stage)[0]}"
        errors = [core_message(line) for e in found.examples for line in e.splitlines()[-2:]]
        page.keywords = " ".join([found.id, *errors, *found.operators])
        cases = (f"{case.title} {case.cause}" for case in found.cases)
        page.text = " ".join([*cases, *(o.summary for c in found.cases for o in c.options)])
        error = reference.shortened(core_message(found.error), 120)
        page.meta = {"error": error, "description": reference.shortened(found.cause, 200)}
        return page

    @cached_property
    def _related(self) -> dict[str, set[str]]:
        """Patterns that follow from one another, or whose lines look alike."""
        related: dict[str, set[str]] = {id: set() for id in self.articles}
        for id in related:
            pattern = self.catalog.pattern(id)
            runs = (examine(text, self.catalog) for text in pattern.near_misses)
            alike = (finding.id for run in runs for finding in run.everything[:1])
            for other in {*pattern.explains, *alike} - {id}:
                if other in related:
                    related[id].add(other)
                    related[other].add(id)
        return related

    def _product(self, id: str) -> Page:
        name, source = self.products[id].name, sources.PRODUCTS / f"{id}.toml"
        remedies = list(filter(None, (self._remedy(id, r) for r in self.catalog.ids("remedies"))))
        page = self._page("product", f"products/{id}", name, source, id=id, remedies=remedies)
        page.section, page.text = "Product", " ".join(remedy.summary for remedy in remedies)
        return page

    def _remedy(self, product: str, id: str) -> Option | None:
        """A product's own ways of a remedy, with sample values for its arguments."""
        if not self.catalog.ways(product, id):
            return None
        arguments = self.catalog.remedy(id).arguments.items()
        samples: dict[str, str | int] = {n: a.example for n, a in arguments if not a.default}
        run = blank_run(self.catalog, product)
        values = run.values(Finding(None, None, 0, []))
        if found := option(FixTemplate(remedy=id, arguments=samples), values, run, product):
            found.recipes = [recipe for recipe in found.recipes if recipe.product == product]
            for recipe in found.recipes:
                recipe.audience = recipe.audience.removeprefix(self.products[product].name)[2:]
        return found if found and found.recipes else None

    def _operator(self, name: str) -> Page:
        standard, run = self.kb.operator(name), blank_run(self.catalog)
        pattern = self.catalog.pattern(MISSING_OPERATOR)
        finding = Finding(MISSING_OPERATOR, pattern, 0, [], op=name)
        values = run.values(finding)
        verdict, cause = title_and_cause(pattern, finding.case(values), values)
        everywhere = bool(standard and standard.exists(self.kb.releases[0].version))
        page = self._page(
            "operator",
            self.operators[name],
            name,
            sources.KB / ("operators.toml" if standard else "custom-operators.toml"),
            standard=standard,
            custom=None if standard else self.kb.custom_operator(name),
            limits=[limit for limit in self.kb.limits if name in limit.ops],
            cause=cause,
            fixes=[] if everywhere else fixes_for(finding, values, run),
            related=[
                found
                for found in self.articles.values()
                if name in found.operators or (found.id == MISSING_OPERATOR and not everywhere)
            ],
        )
        page.section, page.text = "Operator", "" if everywhere else cause
        page.summary = f"{name} has limits in some releases" if everywhere else verdict
        page.meta = {"description": page.summary}
        return page


def _slug(name: str) -> str:
    return re.sub(r"\W+", "-", name, flags=re.ASCII)
