"""Fill in a pattern's words without ever failing on a log's odd values."""

from trt_triage.catalog.templates import TemplateError, Values, fill, without_tags


def prose(template: str, values: Values) -> str:
    try:
        return fill(template, values)
    except TemplateError:
        return without_tags(template)
