"""Write the pages as Markdown, and have Zensical build them."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import tomli_w

from trt_triage.advise.placeholders import PLACEHOLDER
from trt_triage.authoring.site.lookup import lookup_index
from trt_triage.authoring.site.manual import manual_pages
from trt_triage.authoring.site.page import Page, SourceFiles
from trt_triage.authoring.site.pages import TABLES, Pages
from trt_triage.catalog import open_catalog, sources
from trt_triage.errors import InputError
from trt_triage.render import addresses

THEME = Path(__file__).parent / "theme"


def build_site(
    folder: Path, patterns: Sequence[Path] = (), url: str = "", repository: str = ""
) -> None:
    """`patterns` are folders of the user's own."""
    url = addresses.checked(url, "--url")
    files = SourceFiles(addresses.checked(repository, "--repository").removesuffix(".git"))
    if not find_spec("zensical"):
        raise InputError('the site needs Zensical: in a checkout, run pip install ".[site]"')
    if folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder, and is left as it is")
    catalog = open_catalog(patterns)
    paths = {p.stem: p for own in (sources.PATTERNS, *patterns) for p in sources.toml_files(own)}
    site, manual = Pages(catalog, paths, files.repository), manual_pages(files)
    pages = [*site, *manual]
    texts = {f"{page.name}.md": _with_front_matter(page, files) for page in pages}
    index = json.dumps(lookup_index(site, pages), separators=(",", ":"))
    # A script, since a page that was opened from a file can fetch nothing.
    texts["assets/lookup-index.js"] = f"var LOOKUP_INDEX={index};\n"
    texts |= {name: path.read_text(encoding="utf-8") for name, path in files.copies.items()}
    settings = sources.read_toml(THEME / "zensical.toml")
    settings["project"]["nav"] = _navigation(site, manual, files.repository)
    settings["project"] |= {"site_url": f"{url}/"} if url else {}
    with tempfile.TemporaryDirectory() as scratch:
        _generate(Path(scratch), texts, tomli_w.dumps(settings))
        shutil.copytree(Path(scratch, "site"), folder, dirs_exist_ok=True)


def _with_front_matter(page: Page, files: SourceFiles) -> str:
    meta = dict(page.meta)
    if page.source and (address := files.address(page.source)):
        meta |= {"source_name": files.name(page.source), "source_address": address}
    markdown = re.sub(
        r"(?ms)^ *(`{3,}).*?^ *\1$|(?P<code>`[^`\n]+`)",
        lambda found: found[0] + "{.placeholder}" * bool(PLACEHOLDER.search(found["code"] or "")),
        page.markdown,
    )
    # On GitHub, a bar in a table is escaped even inside code. Here the backslash would show.
    markdown = re.sub(r"(?m)^\|.*", lambda row: row[0].replace(r"\|", "|"), markdown)
    lines = "".join(
        f"{key}: {json.dumps(text, ensure_ascii=False)}\n" for key, text in meta.items()
    )
    return f"---\n{lines}---\n\n{markdown}" if lines else markdown


def _navigation(site: Pages, manual: Sequence[Page], repository: str) -> list[object]:
    """A pattern's page, and an operator's, is reached from a list."""

    def entries(*pages: tuple[str, str]) -> list[dict[str, str]]:
        return [{title: f"{name}.md"} for title, name in pages]

    tables = [(title, f"tables/{name}") for name, (title, _) in TABLES.items()]
    return [
        *entries(("Look up an error", "index")),
        {"Errors": entries(("By stage", "errors"), *map(site.group, site.stages))},
        *entries(("Products", "products"), ("Operators", "operators")),
        {"Tables": entries(*tables)},
        {"Manual": entries(*((page.title, page.name) for page in manual))},
        *([{"Repository": repository}] if repository else []),
    ]


def _generate(scratch: Path, texts: dict[str, str], settings: str) -> None:
    shutil.copytree(THEME / "assets", scratch / "docs/assets")
    shutil.copytree(THEME / "overrides", scratch / "overrides")
    for name, text in texts.items():
        (scratch / "docs" / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / "docs" / name).write_text(text, encoding="utf-8")
    (scratch / "zensical.toml").write_text(settings, encoding="utf-8")
    command = [sys.executable, "-m", "zensical", "build"]
    if subprocess.run(command, cwd=scratch, stdout=subprocess.DEVNULL, check=False).returncode:
        raise InputError("Zensical could not build the site; its messages are above")
