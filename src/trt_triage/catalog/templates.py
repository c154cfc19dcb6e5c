"""Fill in a pattern's templates. They are sandboxed, and captures stay text in any code."""

import re
import shlex
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from typing import Any, Literal, get_args

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from trt_triage import shells
from trt_triage.catalog.helpers import FILTERS

Kind = Literal["prose", "code", "model"] | shells.Shell
Values = Mapping[str, Any]

MAX_OUTPUT = 20_000

TAG = r"\{[{%].*?[%}]\}"


class TemplateError(Exception):
    pass


class Verbatim(str):
    """Text that this package made and has already quoted."""


class _Absent(jinja2.ChainableUndefined):
    """A capture that this log did not give. It is false, and prints as a question mark."""

    def __str__(self) -> str:
        return "?"


class _StrictAbsent(jinja2.ChainableUndefined):
    __str__ = jinja2.Undefined._fail_with_undefined_error


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        """Keep a huge number in a log from becoming a huge string or list."""
        sized, count = (left, right) if isinstance(right, int) else (right, left)
        repeats = isinstance(sized, str | list | tuple) and len(sized) * count > MAX_OUTPUT
        if repeats or (operator == "**" and right > 64):
            raise OverflowError("the result is too large")
        return super().call_binop(context, operator, left, right)


# With forward slashes, a Windows path is still a path.
_QUOTE: dict[Kind, Callable[[str], str]] = {
    "prose": lambda text: text.replace("`", "'"),
    **{shell: partial(shells.quote, shell=shell) for shell in get_args(shells.Shell)},
    "code": lambda text: re.sub(r"""["'`$;{}#\n]""", "_", text.replace("\\", "/")),
    "model": lambda text: re.sub(r"[^\w./:,*()\[\] +-]", "_", text.replace("\\", "/"), flags=re.A),
}


def quote(text: str, kind: Kind) -> str:
    """Make text from a log harmless where it lands."""
    return _QUOTE[kind](text)


@cache
def _environment(kind: Kind, strict: bool) -> _Sandbox:
    def finalize(value: object) -> object:
        if value is None:
            value = environment.undefined(hint="a value that is printed is none")
        return value if isinstance(value, Verbatim) else quote(str(value), kind)

    environment = _Sandbox(
        undefined=_StrictAbsent if strict else _Absent,
        finalize=finalize,
        trim_blocks=kind != "prose",
        lstrip_blocks=kind != "prose",
    )
    shell: shells.Shell = "cmd" if kind == "cmd" else "powershell" if kind == "powershell" else "sh"
    environment.filters.update(FILTERS, shell=lambda words: Verbatim(shells.join(words, shell)))
    return environment


def prose_environment() -> jinja2.Environment:
    return _environment("prose", False)


@lru_cache(maxsize=2048)
def _template(source: str, kind: Kind, strict: bool) -> jinja2.Template:
    return _environment(kind, strict).from_string(source)


def fill(source: str, values: Values, kind: Kind = "prose", *, strict: bool = False) -> str:
    """Raises TemplateError. With `strict`, also for printing a capture that is absent."""
    if kind in ("cmd", "powershell"):  # Neither continues a line after a backslash.
        source = re.sub(r" +\\\n *", " ", source)
    text = source
    if "{{" in source or "{%" in source:
        try:
            text = _template(source, kind, strict).render(values)
        except Exception as error:  # A template is someone else's code, run on untrusted numbers.
            raise TemplateError(f"{type(error).__name__}: {error}") from error
    if len(text) > MAX_OUTPUT:
        raise TemplateError("the result is too large")
    return " ".join(text.split()) if kind == "prose" else text.strip("\n").rstrip()


@lru_cache(maxsize=2048)
def _expression(source: str) -> Callable[[Values], object]:
    return _environment("prose", False).compile_expression(source)


def evaluate(expression: str, values: Values) -> object:
    """Raises TemplateError. An absent capture gives None."""
    try:
        return _expression(expression)(values)
    except Exception as error:
        raise TemplateError(f"{type(error).__name__}: {error}") from error


def holds(condition: str | None, values: Values) -> bool:
    """Evaluate a `when` expression. Raises TemplateError."""
    return not condition or bool(evaluate(condition, values))


def split_flags(flags: str) -> list[str]:
    """Of flags that were filled in for sh. Raises TemplateError."""
    try:
        return shlex.split(flags)
    except ValueError as error:
        raise TemplateError(f"flags: {error}") from error


def without_tags(source: str) -> str:
    """What is left to say when a template cannot be filled in."""
    return " ".join(re.sub(TAG, "...", source, flags=re.DOTALL).split())
