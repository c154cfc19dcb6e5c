"""The pattern format: everything about one failure, as written in one file of patterns/."""

from functools import cache
from typing import Annotated, Literal

import regex
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from trt_triage.catalog.remedy import Way
from trt_triage.catalog.table import ONE_OR_MORE, Limited, Table, VersionRange
from trt_triage.report import Damage, FixKind, Phase
from trt_triage.stages import Stage

FORMAT = 1

Role = Literal["cause", "symptom", "follow-on", "warning", "harmless"]
Subject = Literal[
    "sizes", "profile", "channels", "unknown-sizes", "types", "constants", "operator", "interface"
]
Probe = Literal[
    "bare-file",
    "driver",
    "engine-file",
    "gpu",
    "gpu-memory",
    "host-memory",
    "library",
    "library-copies",
    "model-file",
    "module",
    "onnxruntime",
    "oom-killer",
    "output-file",
    "plugin",
    "pytorch",
    "release",
    "toolkit-file",
    "visible-devices",
    "weights-file",
    "wheels",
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


def _needle(text: str) -> str:
    # Bytes, not characters: a shell's whole message can be three characters of Chinese.
    if len(text.encode()) < 5:
        raise ValueError("it is too short to be rare: give at least 5 bytes")
    return text


Needle = Annotated[str, Field(max_length=200), AfterValidator(_needle)]
Phases = Annotated[list[Phase], ONE_OR_MORE]


class Clue(Table):
    """A line that adds captures and evidence when the pattern has matched elsewhere."""

    needle: Needle = Field(description="Literal, case-sensitive text that the message holds.")
    regex: str | None = Field(
        default=None, description="Must match across the needle. Named groups become captures."
    )


class Matcher(Clue, Limited):
    """One wording of the failure."""

    ops: list[str] = Field(default=[], description="Only when the parser names such an operator.")
    functions: list[str] = Field(default=[], description="Only in one of these parser functions.")
    with_: list[Needle] = Field(
        default=[], alias="with", description="Only when the run also holds one of these."
    )
    without: list[Needle] = Field(default=[], description="Only when the run holds none of these.")
    op: str | None = Field(default=None, description="The operator to blame for this wording.")
    examples: list[str] = Field(min_length=1, description="Logs that must give this pattern.")


class FixTemplate(Way):
    id: str | None = Field(default=None, description="A name for a reproducer to refer to it by.")
    kind: FixKind | None = Field(default=None, description="By default its remedy's, or `cure`.")
    first: str | None = Field(default=None, description="An expression; true moves the fix up.")
    remedy: str | None = Field(default=None, description="One of kb/remedies/, to paste from.")
    arguments: dict[str, str | int] = Field(default={}, description="Expressions, for the remedy.")
    upgrade: str = Field(default="", description="The first release without this failure.")
    control: bool = Field(default=False, description="Has no effect: see a reproducer's `fix`.")

    @model_validator(mode="after")
    def _has_something_to_paste(self) -> "FixTemplate":
        if self.remedy:
            if self.has_paste or self.upgrade:
                raise ValueError("a fix with a `remedy` takes what to paste from there")
        elif self.arguments:
            raise ValueError("`arguments` are for a `remedy`")
        elif not (self.has_paste or self.upgrade):
            raise ValueError("give something to paste: before and after, code, command or flags")
        elif not (self.summary and self.sources):
            raise ValueError("give a `summary` and `sources`, or use a `remedy`")
        return self


def _as_clue(clue: object) -> object:
    return {"needle": clue} if isinstance(clue, str) else clue


class Case(Limited):
    """One of the causes that a failure can have. The first whose conditions all hold is chosen."""

    id: str
    clues: list[Annotated[Clue, BeforeValidator(_as_clue)]] = Field(
        default=[], description="Only when the run holds one of these lines."
    )
    when: str | None = Field(default=None, description="An expression.")
    title: str = Field(default="", description="In place of the pattern's.")
    cause: str = Field(default="", description="In place of the pattern's.")
    phase: Phases = Field(default=[], description="In place of the pattern's.")
    fix: list[FixTemplate] = Field(default=[], description="In place of the pattern's, if any.")
    keep_fixes: bool = Field(default=False, description="The pattern's fixes follow its own.")

    @model_validator(mode="after")
    def _has_a_condition(self) -> "Case":
        if not (self.clues or self.when or self.only or self.unless):
            raise ValueError("give `clues`, `when`, `only` or `unless`")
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
    product: str | None = Field(default=None, description="Whose failure it is: kb/products/.")
    phase: Phases = Field(default=[], description="Those it can occur in, the usual one first.")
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
    probes: list[Probe] = Field(default=[], description="What to look at on the log's machine.")
    let: dict[str, str] = Field(default={}, description="Named expressions, for every template.")
    cuda_statuses: list[int] = Field(
        default=[], description="CUDA errors that mean it, where no matcher takes their message."
    )
    exit_statuses: list[int] = Field(
        default=[], description="Exit statuses that mean it, where no matcher takes their message."
    )
    match: list[Matcher] = Field(min_length=1)
    clue: list[Clue] = []
    case: list[Case] = []
    fix: list[FixTemplate] = []
    reproducer: list[Reproducer] = []

    @property
    def is_failure(self) -> bool:
        return self.role in ("cause", "symptom")

    @property
    def examples(self) -> list[str]:
        return [example for matcher in self.match for example in matcher.examples]

    @property
    def all_fixes(self) -> list[FixTemplate]:
        return [*self.fix, *(fix for case in self.case for fix in case.fix)]

    @property
    def all_clues(self) -> list[Clue]:
        return [*self.clue, *(clue for case in self.case for clue in case.clues)]

    def fixes_in(self, case: Case | None) -> list[FixTemplate]:
        own = case.fix if case else []
        return own if case and own and not case.keep_fixes else [*own, *self.fix]

    def fix_of(self, reproducer: Reproducer) -> FixTemplate | None:
        return next((fix for fix in self.all_fixes if fix.id and fix.id == reproducer.fix), None)

    @model_validator(mode="after")
    def _reproducers_name_one_fix(self) -> "Pattern":
        ids = [fix.id for fix in self.all_fixes if fix.id]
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
        if len({case.id for case in self.case}) < len(self.case):
            raise ValueError("two cases have the same id")
        if self.is_failure and not (self.reproducer or self.no_reproducer):
            raise ValueError("give a [[reproducer]], or say why there is none in `no_reproducer`")
        return self
