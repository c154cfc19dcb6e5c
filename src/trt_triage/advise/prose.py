"""Fill in a pattern's words without ever failing on a log's odd values."""

from trt_triage.catalog.pattern import Case, Pattern
from trt_triage.catalog.templates import TemplateError, Values, fill, without_tags


def prose(template: str, values: Values) -> str:
    try:
        return fill(template, values)
    except TemplateError:
        return without_tags(template)


def title_and_cause(pattern: Pattern, case: Case | None, values: Values) -> tuple[str, str]:
    own = case or pattern
    return prose(own.title or pattern.title, values), prose(own.cause or pattern.cause, values)
