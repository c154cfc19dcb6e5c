"""The README, docs/ and the like as pages. Only their links and indents are changed."""

import re
from pathlib import Path

from trt_triage.authoring.site.page import Page, SourceFiles
from trt_triage.catalog.sources import ROOT

_LINK_OR_CODE = re.compile(
    r"(?m)^ *```(?s:.*?)^ *```|`[^`\n]+`"
    r"|\[(?P<words>[^\]]+)\]\((?P<path>[^):#\s]+)(?P<part>#\S*?)?\)"
)
_LIST_ITEM = re.compile(r"(?m)^(?P<mark>- |\d\. ).*(?:\n+ +.*)*")


def manual_pages(files: SourceFiles) -> list[Page]:
    """In the order in which the README links to them."""
    readme = ROOT / "README.md"
    order = readme.read_text(encoding="utf-8").rpartition("\n## ")[2]
    paths = sorted({*ROOT.glob("docs/*.md"), *ROOT.glob("*.md")} - {readme})
    paths.sort(key=lambda path: f"{order}{path.name}".index(path.name))
    names = {readme: "index"} | {path: path.stem.lower() for path in paths}
    return [_page(path, names, files) for path in names]


def _page(path: Path, names: dict[Path, str], files: SourceFiles) -> Page:
    def relink(found: re.Match[str]) -> str:
        if not found["path"]:
            return found[0]
        target = (path.parent / found["path"]).resolve()
        if target in names:
            return f"[{found['words']}]({names[target]}.md{found['part'] or ''})"
        if not (address := files.address(target)):
            return found["words"]
        return f"[{found['words']}]({'../' * ('://' not in address)}{address})"

    text = path.read_text(encoding="utf-8")
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", text))
    return Page(
        f"manual/{names[path]}",
        headings[0].replace("`", ""),
        _LINK_OR_CODE.sub(relink, _LIST_ITEM.sub(_indented, text)),
        path,
        section="Manual",
        keywords=" ".join(headings),
        text=text,
    )


def _indented(item: re.Match[str]) -> str:
    """GitHub lines a list item's body up with its first word. Zensical needs four spaces."""
    return item[0].replace("\n" + " " * len(item["mark"]), "\n    ")
