"""Markdown templates in which every value is text: it can open no tag, link, fence or mention."""

import re
from collections.abc import Callable
from pathlib import Path

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from trt_triage.log.mangling import printable
from trt_triage.match.wording import core_message
from trt_triage.render import addresses, in_model, phrases

TEMPLATES = Path(__file__).parent / "templates"

_BAR = "\x00"
"""Stands for `|` inside inline code. No printable text holds it."""
_LAYER = re.compile(r"\(Unnamed Layer\* \d+\)(?: \[[\w ]+\])?")
_SPAN = re.compile(rf"`([^`]+)`|({_LAYER.pattern})|(?:\[[^\[\]`]{{1,60}}\]|[^\s`])+|`")
_WORD = re.compile(r"""([("']*)(.*?)([.,;:!?)"']*)""", re.DOTALL)
# What GitHub leaves alone: no markup, address, @mention, #reference, :emoji: or commit hash.
_PLAIN = re.compile(
    r"(?!.*www\.|--|GH-\d|[0-9a-f]{7,40}$)[^\W_]+(?:[-.,'/+][^\W_]+)*(?:%|\+\+?)?|-?\d*", re.I
)


class Safe(str):
    """Markdown that one of the filters here made."""


def code(text: object) -> Safe:
    """Inline code. A bar would end a table's cell even here, so it is left for `tidy` to write."""
    words = printable(str(text)).replace("`", "'").replace("|", _BAR).split()
    return Safe(f"`{' '.join(words)}`" if words else "")


def prose(text: object) -> Safe:
    """Words as they are; anything that Markdown could act on, as inline code."""

    def quote(span: re.Match[str]) -> str:
        if span.lastindex or span[0] == "`":
            return f" {code(span[span.lastindex])} " if span.lastindex else "'"
        parts = _WORD.fullmatch(span[0])
        assert parts is not None
        lead, word, trail = parts.groups()
        # A number alone is plain, though it could pass for a hash.
        plain = _PLAIN.fullmatch(word) or word.isdigit()
        return f"{lead}{word if plain else f' {code(word)} '}{trail}"

    # Spaces keep two code spans from running together; those next to punctuation are not needed.
    spaced = " ".join(_SPAN.sub(quote, printable(str(text))).split())
    return Safe(re.sub(r"(`[^`]*`) (?=[.,;:!?)])|(?<=\() (?=`)|(`[^`]*`)", r"\1\2", spaced))


def fence(text: object, language: str = "text") -> Safe:
    """A code block whose fence is longer than any run of backticks inside it."""
    body = printable(str(text))
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", body))])
    return Safe(f"{ticks}{language}\n{body}\n{ticks}")


def link(source: str) -> Safe:
    """A fix's source. The pattern schema has made sure that a URL is nothing else."""
    if not source.startswith("https://"):
        return prose(source)
    parts = source.removeprefix("https://").removeprefix("github.com/").rstrip("/").split("/")
    label = "/".join(parts) if len(parts) <= 4 else f"{parts[0]}/{parts[1]}: {parts[-1]}"
    return Safe(f"[{code(label)}]({source})")


def page_link(pattern: str) -> Safe:
    """A link to the pattern's page, or nothing where no site is configured."""
    site = addresses.configured_site()
    return Safe(f"[{code(pattern)}]({site}/{addresses.page_of(pattern)}.html)" if site else "")


def markdown_environment(*folders: Path) -> ImmutableSandboxedEnvironment:
    """Printing a value applies `prose` to it, unless a filter or a macro has made it Markdown."""
    environment = ImmutableSandboxedEnvironment(
        loader=jinja2.FileSystemLoader([*folders, TEMPLATES]),
        finalize=lambda value: value if isinstance(value, Safe) else prose(value),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters: dict[str, Callable[..., object]] = {
        "code": code,
        "fence": fence,
        "link": link,
        "page": page_link,
        "core": core_message,
        "plural": phrases.plural,
        "scope": phrases.fix_scope,
        "sentences": phrases.sentences,
        "environment": phrases.environment_line,
        "verdict": phrases.verdict,
        "outcome": phrases.outcome_line,
    }
    environment.filters.update(filters)
    helpers = (in_model.mermaid, in_model.nodes_line, in_model.source_line)
    environment.globals |= {helper.__name__: helper for helper in helpers}
    return environment


def tidy(markdown: str) -> str:
    """The last step for all that a template makes."""
    markdown = re.sub(r"(?m)^\|.*", lambda row: row[0].replace(_BAR, r"\|"), markdown)
    markdown = markdown.replace(_BAR, "|")
    return re.sub(r"\n{3,}", "\n\n", markdown).strip() + "\n"
