"""`pattern site`: the knowledge base as static pages, built by Sphinx."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from trt_triage import versions
from trt_triage.advise.reference import Article, article
from trt_triage.catalog import Catalog
from trt_triage.errors import InputError
from trt_triage.render import markup

_SETTINGS = {
    "project": "trt-triage",
    "extensions": "myst_parser",
    "html_theme": "furo",
    "html_title": "TensorRT errors",
    "html_copy_source": "0",
    "html_show_copyright": "0",
    "html_use_index": "0",
    "smartquotes": "0",
    # A pattern's page is reached from its stage's list, not from the sidebar.
    "suppress_warnings": "toc.not_included,misc.highlighting_failure",
}


def build_site(catalog: Catalog, folder: Path) -> None:
    if not all(map(find_spec, ("sphinx", "myst_parser", "furo"))):
        raise InputError('the site needs Sphinx: in a checkout, run pip install ".[site]"')
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty, and is left as it is")
    with tempfile.TemporaryDirectory() as scratch:
        pages = Path(scratch, "pages")
        for name, text in _pages(catalog):
            (pages / name).parent.mkdir(parents=True, exist_ok=True)
            (pages / name).write_text(markup.tidy(text), encoding="utf-8")
        command = [sys.executable, "-m", "sphinx", "--quiet", "--isolated", "--jobs", "auto"]
        command += [f"-D{name}={value}" for name, value in _SETTINGS.items()]
        if subprocess.run([*command, "-d", scratch, pages, folder], check=False).returncode:
            raise InputError("Sphinx could not build the site; its messages are above")


def _pages(catalog: Catalog) -> Iterator[tuple[str, str]]:
    environment = markup.markdown_environment(Path(__file__).parent / "templates")
    # An id has only letters, digits and hyphens, so it can stand in a link as it is.
    environment.filters["page"] = markup.Safe
    articles = [article(catalog, entry) for entry in catalog.entries()]
    stages: dict[str, list[Article]] = {}
    for found in articles:
        stages.setdefault(re.sub(r"\W+", "-", found.stage), []).append(found)

    def render(template: str, **values: object) -> str:
        return environment.get_template(f"{template}.md.j2").render(**values)

    yield "index.md", render("index", stages=stages, total=len(articles))
    for stage, group in stages.items():
        yield f"{stage}-errors.md", render("stage", stage=stage, articles=group)
    for found in articles:
        yield f"errors/{found.id}.md", render("article", article=found)
    yield "operators.md", render("operators", kb=catalog.kb, releases=_columns(catalog))


def _columns(catalog: Catalog) -> list[str]:
    """The releases of the operator table: each that a JetPack ships, and the newest."""
    kb = catalog.kb
    shipped = [kb.release(jetpack.tensorrt) for jetpack in kb.platforms.jetpacks]
    return sorted({kb.newest, *(r.version for r in shipped if r)}, key=versions.parse)
