"""Patterns for the terminal: a list, search results, and one in full."""

import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence

from trt_triage.advise.audiences import Recipe
from trt_triage.advise.reference import Article, Option, Reading, id_in_words
from trt_triage.catalog import Entry
from trt_triage.match.wording import core_message
from trt_triage.render import markup
from trt_triage.render.terminal import Terminal

_BOUNDS = {">=": "{} or later", ">": "after {}", "<": "before {}", "<=": "up to {}", "==": "{}"}


def entries_text(entries: Sequence[Entry], terminal: Terminal) -> str:
    width = max(len(entry.id) for entry in entries)
    return "".join(
        f"{terminal.paint(e.id.ljust(width), 'bold')}  {e.stage:<21}{e.role:<10} "
        f"{terminal.paint(e.needle, 'dim')}\n"
        for e in entries
    )


def results_text(articles: Sequence[Article], terminal: Terminal) -> str:
    return "".join(
        f"{terminal.paint(article.id, 'bold')}: {terminal.paint(article.title)}\n"
        f"  {terminal.paint(core_message(article.error)[:160], 'dim')}\n"
        for article in articles
    )


def article_text(article: Article, terminal: Terminal) -> str:
    rows = [
        ("Kind", f"{article.role}, in {article.stage}"),
        ("Versions", releases(article.versions)),
        ("Recorded", article.recorded and f"The first example {'; '.join(article.recorded)}."),
        ("Untested", not article.recorded and article.no_reproducer),
    ]
    parts = [f"{terminal.paint(article.id, 'bold')}: {terminal.paint(article.title, 'bold')}\n\n"]
    parts += [terminal.paragraph(name, str(row)) for name, row in rows if row]
    for number, case in enumerate(article.cases, 1):
        title = terminal.paragraph(f"Case {number}", case.title) * (len(article.cases) > 1)
        parts += ["\n", title, *_case(case, terminal)]
    parts += ["\n", *(terminal.paragraph("Source", s, "dim") for s in sources(article))]
    return "".join(parts).rstrip("\n") + "\n"


def article_markdown(article: Article) -> str:
    environment = markup.markdown_environment()
    environment.filters.update(FILTERS)
    return markup.tidy(environment.get_template("article.md.j2").render(article=article))


def sources(article: Article) -> list[str]:
    shown = (r for case in article.cases for option in case.options for r in usual(option))
    return list(dict.fromkeys(source for recipe in shown for source in recipe.fix.sources))


def usual(option: Option) -> list[Recipe]:
    """The recipes to show where there is no room for each product's."""
    products = {recipe.product for recipe in option.recipes if recipe.default}
    return [r for r in option.recipes if r.product in products] or option.recipes[:1]


def others(option: Option) -> list[str]:
    """The ids of the products that `usual` leaves out."""
    left = {r.product for r in option.recipes} - {r.product for r in usual(option)}
    return sorted(filter(None, left))


def heading(case: Reading, article: Article) -> str:
    """A case's title, or where the article or another case has that too, its name."""
    titles = [other.title for other in article.cases]
    if titles.count(case.title) == 1 and case.title != article.title:
        return case.title
    if case.case and [other.case for other in article.cases].count(case.case) == 1:
        return id_in_words(case.case, article.cases)
    alone = not case.case and [other.case for other in article.cases].count(None) == 1
    value = shortened(next(iter(case.placeholders.values()), ""), 30)
    return "In general" if alone else case.title + (value and f", as with {_quoted(value)}")


def legend(placeholders: Mapping[str, str]) -> str:
    return ", ".join(f"{name} is {_quoted(value)}" for name, value in placeholders.items() if value)


def caveat(option: Option, case: Reading) -> str:
    """Whose values a fix holds."""
    if option.worked_for is None:
        return ""
    if values := legend(option.placeholders):
        return f"Only for the example, where {values}"
    if option.worked_for == case.error:
        return "For the example above: put in your own values"
    return f"For a log such as {_quoted(core_message(option.worked_for))}"


def label(recipe: Recipe) -> str:
    """Whom a recipe is for: `DeepStream, before 10`."""
    fix = recipe.fix
    words = ", ".join(
        filter(None, [recipe.audience, "" if fix.upgrade else releases(fix.versions)])
    )
    return words.replace("not ", "Not ", 1) if words.startswith("not ") else words


def only_for(audience: str) -> str:
    return f"Not for {audience[4:]}" if audience.startswith("not ") else f"For {audience}"


def releases(range_: str) -> str:
    """A range of versions in words."""
    clauses = (re.fullmatch(r"([<>=]+)\s*(.*)", clause.strip()) for clause in range_.split(","))
    words = ", ".join(_BOUNDS[clause[1]].format(clause[2]) for clause in clauses if clause)
    return words and f"TensorRT {words}"


def shortened(words: str, width: int) -> str:
    """Cut between words."""
    return textwrap.shorten(words, width, placeholder=" ...", break_on_hyphens=False)


def _quoted(value: str) -> str:
    return "`{}`".format(shortened(value, 160).replace("`", "'"))


def _case(case: Reading, terminal: Terminal) -> Iterator[str]:
    rows = {
        "For": case.audience,
        "Example": case.error,
        "With": case.clue,
        "Where": legend(case.placeholders),
        "Cause": case.cause,
    }
    yield from (terminal.paragraph(name, row) for name, row in rows.items() if row)
    for number, option in enumerate(case.options, 1):
        summary = option.summary + (option.audience and f" ({option.audience})")
        if option.first_in:
            yield terminal.paragraph(f"Fix {number}", f"{summary}: see case {option.first_in}")
            continue
        yield terminal.paragraph(f"Fix {number}", summary)
        if whose := caveat(option, case):
            yield terminal.paragraph("", f"{whose}.")
        if option.detail:
            yield terminal.paragraph("", option.detail)
        for recipe in usual(option):
            yield from _recipe(recipe, option, terminal)
        if ids := others(option):
            yield terminal.paragraph("", f"--product gives the way in {', '.join(ids)}.")


def _recipe(recipe: Recipe, option: Option, terminal: Terminal) -> Iterator[str]:
    fix = recipe.fix
    words = [label(recipe), "" if fix.summary == option.summary else fix.summary]
    if opening := ": ".join(filter(None, words)):
        yield terminal.paragraph("", f"{opening}:")
    yield terminal.code(fix.before, "- ", "red") + terminal.code(fix.after, "+ ", "green")
    flags = "" if fix.has_flags else fix.flags and f"trtexec ... {fix.flags}"
    yield from map(terminal.code, (fix.code, fix.command, flags))
    if fix.detail:
        yield terminal.paragraph("", fix.detail)


FILTERS: dict[str, Callable[..., object]] = {
    helper.__name__: helper
    for helper in (caveat, heading, label, legend, only_for, releases, shortened, sources, usual)
}
"""For the templates of an article."""
