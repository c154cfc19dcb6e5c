"""Patterns for the terminal: a list, search results, and one in full."""

from collections.abc import Sequence

from trt_triage.advise.reference import Article
from trt_triage.catalog import Entry
from trt_triage.match.wording import core_message
from trt_triage.render import text
from trt_triage.render.terminal import Terminal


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
    sources = dict.fromkeys(source for fix in article.fixes for source in fix.sources)
    rows = {
        "Kind": f"{article.role}, in {article.stage}",
        "Example": article.error,
        "Cause": article.cause,
        "Versions": article.versions and f"TensorRT {article.versions}",
        "Recorded": article.recorded and f"The example {'; '.join(article.recorded)}.",
        "Untested": not article.recorded and article.no_reproducer,
    }
    return "".join(
        (
            f"{terminal.paint(article.id, 'bold')}: {terminal.paint(article.title, 'bold')}\n\n",
            *(terminal.paragraph(label, str(row)) for label, row in rows.items() if row),
            text.fixes(article.fixes, terminal),
            *(terminal.paragraph("Source", source, "dim") for source in sources),
        )
    )
