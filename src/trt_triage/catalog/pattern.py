"""The pattern format: everything about one failure, as written in one file of patterns/."""

from functools import cache
from typing import Annotated, Literal

import regex
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from trt_triage import versions
from trt_triage.catalog.templates import Values, fill
from trt_triage.report import Damage, Paste, Stage

FORMAT = 1

Role = Literal["cause", "symptom", "follow-on", "warning", "harmless"]
Subject = Literal[
    "sizes", "profile", "channels", "unknown-sizes", "types", "constants", "operator", "interface"
]

# A name as TensorRT prints it: /block.1/Conv, Add_3 or (Unnamed Layer* 15) [Slice]; or as Paddle
# makes one: conv2d (Output: tmp_7).
_LAYER = (
    r"(?P<layer>\(Unnamed Layer\* \d+\)(?: ?\[[\w ]+\][^\s:]*)?"
    r"|(?<![^\s(])(?:\w+ \(Output: [^\s()]+\)|[^\s(]+?))"
)
# The words with which programs bring in the text of a CUDA status.
_CUDA = (
    r"(?:(?i:cuda ?(?:runtime|driver|(?:error|failure|operation)\b))"
    r"|\bcu(?:da)?[A-Z]\w+(?:\(.{0,300}\))? failed|\bcudaGetDeviceCount\b"
    r"|Error text(?=:)|, message(?= =))"
)
# What TensorRT-RTX 1.7 puts between `Cuda Runtime (` and that text.
_CUDA_PLACE = r"(?:In .{1,200}\(cudaError \d+: )?"
_SHORTHANDS = {"layer": _LAYER, "cuda": _CUDA, "cuda_place": _CUDA_PLACE}


@cache
def compile_regex(expression: str) -> regex.Pattern[str]:
    """Compile a matcher's regex, with shorthands such as `<layer>` written out."""
    shorthand = rf"(?<!\?P?)<({'|'.join(_SHORTHANDS)})>"
    return regex.compile(regex.sub(shorthand, lambda found: _SHORTHANDS[found[1]], expression))


def _version_range(text: str) -> str:
    low, high = versions.bounds(text)
    if low >= high:
        raise ValueError("no version lies in this range")
    return text


def _needle(text: str) -> str:
    # Bytes, not characters: a shell's whole message can be three characters of Chinese.
    if len(text.encode()) < 5:
        raise ValueError("it is too short to be rare: give at least 5 bytes")
    return text


VersionRange = Annotated[str, AfterValidator(_version_range)]
Needle = Annotated[str, Field(max_length=200), AfterValidator(_needle)]
Source = Annotated[str, Field(pattern=r"^(https://[^\s<>()\[\]`\"]+|run: .+)$")]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @property
    def wording(self) -> str:
        """Its own text, as written. Examples and other lists are left out."""
        return "\n".join(value for _, value in self if isinstance(value, str))


class Clue(Table):
    """A line that adds captures and evidence when the pattern has matched elsewhere."""

    needle: Needle = Field(description="Literal, case-sensitive text that the message holds.")
    regex: str | None = Field(
        default=None, description="Must match across the needle. Named groups become captures."
    )


class Matcher(Clue):
    """One wording of the failure."""

    ops: list[str] = Field(default=[], description="Only when the parser names such an operator.")
    functions: list[str] = Field(default=[], description="Only in one of these parser functions.")
    with_: list[Needle] = Field(
        default=[], alias="with", description="Only when the run also holds one of these."
    )
    without: list[Needle] = Field(default=[], description="Only when the run holds none of these.")
    op: str | None = Field(default=None, description="The operator to blame for this wording.")
    examples: list[str] = Field(min_length=1, description="Logs that must give this pattern.")


class FixTemplate(Table):
    id: str | None = Field(default=None, description="A name for a reproducer to refer to it by.")
    summary: str
    versions: VersionRange = Field(description='Such as ">=8.2,<11". Write "" for any version.')
    sources: list[Source] = Field(
        min_length=1, description='URLs that you opened, or "run: " and what you ran.'
    )
    when: str | None = Field(default=None, description="An expression; false hides the fix.")
    first: str | None = Field(default=None, description="An expression; true moves the fix up.")
    detail: str = Field(default="", description="Why it works, and what it costs.")
    before: str = Field(default="", description="Code that fails; needs `after`.")
    after: str = ""
    code: str = Field(default="", description="Code to add.")
    language: Literal["python", "cpp", "cmake", "ini", "text"] = "python"
    command: str = Field(default="", description="Shell commands.")
    flags: str = Field(default="", description="Flags to add to trtexec.")
    upgrade: str = Field(default="", description="The first release without this failure.")
    control: bool = Field(default=False, description="Has no effect: see a reproducer's `fix`.")

    def paste(self, values: Values, *, strict: bool = False) -> Paste:
        """Raises TemplateError."""
        code = (
            fill(t, values, "code", strict=strict) for t in (self.before, self.after, self.code)
        )
        shell = (fill(t, values, "shell", strict=strict) for t in (self.command, self.flags))
        return Paste(*code, *shell)

    @model_validator(mode="after")
    def _has_something_to_paste(self) -> "FixTemplate":
        if bool(self.before) != bool(self.after):
            raise ValueError("`before` and `after` go together")
        if not (self.after or self.code or self.command or self.flags or self.upgrade):
            raise ValueError("give something to paste: before and after, code, command or flags")
        return self


class Proof(Table):
    """How `pattern check` runs a reproducer's fix, and the runs in which it worked."""

    passed: list[str] = Field(default=[], description="The digests that `pattern check` gave.")
    when: str | None = Field(default=None, description="An expression; false skips the proof.")
    given: str = Field(default="", description="PyTorch that makes the inputs and the layers.")
    forward: str = Field(default="", description="PyTorch that sets `y`. `...` is the edit.")
    flags: str = Field(default="", description="trtexec's flags for both exports.")


class Reproducer(Table):
    """A model that fails, and with `fixed` true its control, which builds."""

    model: str = Field(description="ONNX text. An initializer given one value is filled with it.")
    flags: str = Field(default="", description="trtexec's shape, precision and workspace flags.")
    when: str | None = Field(default=None, description="An expression; the first true one is run.")
    fix: str | None = Field(default=None, description="The id of the fix that the control applies.")
    proof: Proof | None = None
    stage: Stage = "build"
    damage: Damage | None = Field(
        default=None, description="What to do to the failing model's file."
    )
    on_rtx: Literal["reproduced", "not-reproduced", "inconclusive"] = Field(
        default="reproduced", description="The verdict to expect from the embedded engine."
    )
    rtx_only: bool = Field(
        default=False, description="TensorRT-RTX fails on it for a limit that TensorRT lacks."
    )
    override_shapes: bool = Field(
        default=True, description="False leaves a dynamic input with no shapes out of the profile."
    )


class Pattern(Table):
    format: Literal[1] = Field(description="The version of this file format.")
    role: Role = Field(
        description="cause: a root error. symptom: a root error only if nothing came before it. "
        "follow-on: never a root error. warning: worth acting on. harmless: can be ignored."
    )
    title: str
    cause: str
    op: str | None = Field(default=None, description="The operator to blame, when always the same.")
    versions: VersionRange = Field(default="", description="Releases that fail so, where known.")
    explains: list[str] = Field(default=[], description="Patterns that are its consequences.")
    about: list[Subject] = Field(default=[], description="What to look for in the user's model.")
    cured_by_rebuild: bool = Field(
        default=False, description="Only a note when the log goes on to report a new engine."
    )
    last_resort: bool = Field(
        default=False,
        description="A symptom that yields to any earlier error, not only TensorRT's.",
    )
    missing: list[str] = Field(default=[], description="What to ask a reporter for.")
    near_misses: list[str] = Field(min_length=1, description="Logs that must not give it.")
    no_reproducer: str | None = Field(default=None, description="Why no model can show it.")
    let: dict[str, str] = Field(default={}, description="Named expressions, for every template.")
    cuda_statuses: list[int] = Field(
        default=[], description="CUDA errors that mean it, where no matcher takes their message."
    )
    exit_statuses: list[int] = Field(
        default=[], description="Exit statuses that mean it, where no matcher takes their message."
    )
    match: list[Matcher] = Field(min_length=1)
    clue: list[Clue] = []
    fix: list[FixTemplate] = []
    reproducer: list[Reproducer] = []

    @property
    def is_failure(self) -> bool:
        return self.role in ("cause", "symptom")

    @property
    def examples(self) -> list[str]:
        return [example for matcher in self.match for example in matcher.examples]

    def fix_of(self, reproducer: Reproducer) -> FixTemplate | None:
        return next((fix for fix in self.fix if fix.id and fix.id == reproducer.fix), None)

    @model_validator(mode="after")
    def _reproducers_name_one_fix(self) -> "Pattern":
        ids = [fix.id for fix in self.fix if fix.id]
        for reproducer in self.reproducer:
            if reproducer.proof and not reproducer.fix:
                raise ValueError("a reproducer with a `proof` needs the `fix` that it proves")
            if reproducer.fix and ids.count(reproducer.fix) != 1:
                raise ValueError(f"exactly one [[fix]] must have the id {reproducer.fix!r}")
        return self

    @model_validator(mode="after")
    def _is_complete(self) -> "Pattern":
        if self.role in ("cause", "symptom", "warning") and not self.fix:
            raise ValueError("give at least one [[fix]]")
        if self.is_failure and not (self.reproducer or self.no_reproducer):
            raise ValueError("give a [[reproducer]], or say why there is none in `no_reproducer`")
        return self
