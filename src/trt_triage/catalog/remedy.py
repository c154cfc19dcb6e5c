"""The format of kb/remedies/<id>.toml, and of a way to do something, wherever it is written."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from trt_triage.catalog.table import ONE_OR_MORE, Limited, Source, Table, VersionRange
from trt_triage.catalog.templates import Values, fill, holds
from trt_triage.report import FixKind, Paste
from trt_triage.shells import Shell


class Way(Limited):
    """What to do, and what to paste."""

    summary: str = ""
    detail: str = Field(default="", description="Why it works, and what it costs.")
    versions: VersionRange = Field(default="", description='Such as ">=8.2,<11".')
    sources: list[Source] = Field(
        default=[], description='URLs that you opened, or "run: " and what you ran.'
    )
    when: str | None = Field(default=None, description="An expression; false hides the fix.")
    before: str = Field(default="", description="Code that fails; needs `after`.")
    after: str = ""
    code: str = Field(default="", description="Code to add.")
    language: Literal["python", "cpp", "cmake", "ini", "text"] = "python"
    command: str = Field(default="", description="Shell commands.")
    flags: str = Field(default="", description="Flags to set, in trtexec's command or in `edit`.")
    drop: list[str] = Field(default=[], description="Flags to take out of that command.")
    edit: Annotated[list[str], ONE_OR_MORE] = Field(
        default=[], description="Commands of kb/products/. The one that the log shows is edited."
    )

    @property
    def has_paste(self) -> bool:
        return bool(self.after or self.code or self.command or self.flags or self.edit)

    def is_for(self, values: Values) -> bool:
        """Raises TemplateError."""
        return self.suits(values["env"].traits) and holds(self.when, values)

    def paste(self, values: Values, shell: Shell = "sh", *, strict: bool = False) -> Paste:
        """Raises TemplateError."""
        code = (self.before, self.after, self.code)
        return Paste(
            *(fill(text, values, "code", strict=strict) for text in code),
            *(fill(text, values, shell, strict=strict) for text in (self.command, self.flags)),
        )

    @model_validator(mode="after")
    def _is_whole(self) -> "Way":
        if bool(self.before) != bool(self.after):
            raise ValueError("`before` and `after` go together")
        if self.drop and not (self.edit or self.flags):
            raise ValueError("`drop` needs the command to `edit`")
        return self


class Argument(Table):
    about: str
    example: str = Field(description="An expression, with which `pattern check` tries each way.")
    default: str | None = Field(default=None, description="An expression. Without one, it is none.")


class Remedy(Table):
    kind: FixKind
    summary: str
    detail: str = ""
    sources: list[Source] = Field(min_length=1)
    arguments: dict[str, Argument] = {}
    when: str | None = Field(default=None, description="An expression; false hides the remedy.")
    via: str | None = Field(default=None, description="A remedy whose ways it uses as its own.")
    fallback: list[str] = Field(
        default=["trtexec", "python-api"],
        description="The products whose ways are shown when the log's have none.",
    )
    way: list[Way] = Field(default=[], description="Ways that are the same in any product.")
