"""The Report: what every command finds, and what text, Markdown and JSON are rendered from."""

from datetime import date
from enum import Enum
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel, ConfigDict, Field

from trt_triage.shells import Shell
from trt_triage.stages import Stage

Outcome = Literal["failed", "succeeded", "inconclusive"]
Status = Literal["reproduced", "not-reproduced", "inconclusive", "not-run", "no-reproducer"]
Damage = Literal["truncated", "empty", "lfs-pointer", "missing-weights"]
Method = Literal["flags", "command", "script", "export"]
"""How a pattern's fix was run. docs/patterns.md describes each."""
VERSION_ASK = "the TensorRT version"
"""The entry of a diagnosis's `missing` that a command-line option can settle."""
Language = Literal["python", "cpp"]
Phase = Literal["install", "start", "export", "parse", "build", "load", "run"]
FixKind = Literal["cure", "workaround", "diagnostic"]
PHASES: tuple[Phase, ...] = get_args(Phase)
FIX_KINDS: tuple[FixKind, ...] = get_args(FixKind)


class Paste(NamedTuple):
    """What a fix gives to paste, as it is printed."""

    before: str
    after: str
    code: str
    command: str
    flags: str


class Record(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True, defer_build=True)


class Advice(Record):
    wording: str = Field(default="", exclude=True, repr=False)
    """The templates that its text was filled in from. Redaction leaves what they spell out."""


class Files(Record):
    """The files that a log names, as it spells them. None of them is opened."""

    model: str | None = None
    engine: str | None = None
    config: str | None = None
    log: str | None = None
    plugin: str | None = None
    weights: str | None = None
    cache: str | None = None


class Environment(Record):
    """The context of a run: what the log, or the user, says about it."""

    tensorrt: str | None = None
    """Stated by the user or the log; never a guess."""
    inferred: str | None = None
    """A version range deduced from the log's format, when no version is stated."""
    logged: date | None = Field(default=None, exclude=True)
    """The month in which the log was written, by its timestamps."""
    rtx: bool = False
    """The log is from TensorRT-RTX, whose version numbers are its own."""
    front_end: str | None = None
    """The name of the first of `products`."""
    products: list[str] = []
    """Ids in kb/products/. The first is the one whose terms the advice is in."""
    language: Language | None = None
    phase: Phase | None = None
    """The one in which the run failed, or else the last that it reached."""
    gpu: str | None = None
    compute_capability: str | None = None
    jetson: bool = False
    windows: bool = False
    linux: bool = False
    shell: Shell = "sh"
    onnx: bool | None = None
    """Whether the model is ONNX at any point; None where the log does not tell."""
    pytorch: bool | None = None
    """False where the model is known to have no PyTorch source."""
    shows_tensorflow: bool = Field(default=False, exclude=True)
    """With no producer stated, the program or the nodes' names are TensorFlow's."""
    files: Files = Field(default_factory=Files)
    opset: int | None = None
    producer: str | None = None
    command: list[str] = []
    """The trtexec command line, as its banner gives it."""
    shapes: dict[str, list[tuple[int, ...]]] = {}
    """Min, opt and max for each input."""
    made_up_shapes: dict[str, tuple[int, ...]] = {}
    """Those that a program chose for inputs that were given none."""
    commands: dict[str, list[str]] = {}
    """The commands that the log shows, by their names in kb/products/."""
    events: list[str] = []
    """`built` and `loaded`, if an engine was."""
    last_layer: str | None = None
    """The layer that TensorRT was working on when the run failed or the log stopped."""
    shows_tensorrt: bool = Field(default=False, exclude=True)
    """Something in the run speaks of TensorRT, or of a program that uses it."""

    @property
    def tensorflow(self) -> bool:
        """The model is known to come from TensorFlow, whose images have their channels last."""
        return self.shows_tensorflow or (self.producer or "").startswith(("tf", "keras"))

    @property
    def traits(self) -> frozenset[str]:
        """What `only` and `unless` can ask about."""
        held = {
            "windows" if self.windows else "linux": True,
            "jetson": self.jetson,
            "rtx": self.rtx,
            "onnx": self.onnx is not False,
            "pytorch": self.pytorch is not False,
        }
        named = [*self.products, *self.events, self.shell, *filter(None, [self.language])]
        return frozenset([*named, *(trait for trait, holds in held.items() if holds)])


class Evidence(Record):
    line: int
    """0 for a line that a build of ours printed, whose log nobody sees."""
    text: str
    cell: int | None = Field(default=None, exclude_if=lambda cell: cell is None)
    """In a notebook, counting every cell from 1."""
    member: str | None = Field(default=None, exclude_if=lambda member: member is None)
    """In an archive, the file that `line` counts in."""

    @property
    def place(self) -> str:
        parts = self.member, f"cell {self.cell}" if self.cell else None, f"line {self.line}"
        return ", ".join(filter(None, parts)) if self.line else "build log"


class Reproduction(Record):
    """A synthesized model, as ONNX text, and the trtexec arguments to build it with."""

    model: str
    trtexec_args: list[str] = []
    stage: Stage = "build"
    damage: Damage | None = None
    override_shapes: bool = True


class Confirmation(Record):
    status: Status = "not-run"
    engine: str | None = None
    version: str | None = None
    device: str | None = None
    detail: str = ""
    output: str | None = None
    """The root error that the engine printed for the reproducer."""
    reproducer: Reproduction | None = None
    control: Reproduction | None = None
    recorded: list[str] = []
    """Results of earlier runs on other engines, from kb/."""
    around_control: list[str] = Field(default=[], exclude=True)
    """What `detail` says before and after the control, for a renderer that names its fix."""
    worked: dict[Paste, Method] = Field(default={}, exclude=True)
    """The fix that the control applies, if that very text was run and worked."""


class Observed(Record):
    """What a look at the machine that made the log showed."""

    status: Literal["confirmed", "ruled-out", "unknown"]
    facts: list[str] = []
    """Whole sentences, the one that decides first."""


class Fix(Advice):
    summary: str
    kind: FixKind = "cure"
    remedy: str | None = None
    """Its id in kb/remedies/, if it is one of that remedy's ways."""
    versions: str = ""
    """A range such as `>=8.2,<11`; empty for any version."""
    applies: bool | None = None
    verified: bool = False
    verified_by: Method | None = None
    sources: list[str] = []
    detail: str = ""
    before: str = ""
    after: str = ""
    code: str = ""
    language: str = "python"
    command: str = ""
    flags: str = ""
    has_flags: bool = False
    """`command` is a whole command that already holds `flags`."""
    upgrade: str | None = None
    """The release to move to, when that is the fix."""
    stock: Paste | None = Field(default=None, exclude=True, repr=False)
    """The same with stock file names and only its own flags, which is how a fix is run."""

    @property
    def paste(self) -> Paste:
        return Paste(self.before, self.after, self.code, self.command, self.flags)


class Origin(Record):
    """Where in the source a node came from, as far as the export recorded it."""

    module: str | None = None
    file: str | None = None
    line: int | None = None
    code: str | None = None


class Neighbour(Record):
    name: str
    op: str
    """An operator, or `input`."""
    output: str
    """The type and shape of its first output, at the profile's opt."""
    inputs: list[str] = []
    """Those of the other neighbours that feed it."""
    role: Literal["failing", "culprit"] | None = None


class InModel(Record):
    """What the model itself adds to a diagnosis."""

    culprit: str | None = None
    """The node or input where the trouble starts, when that is not the node that fails."""
    origin: Origin | None = None
    idiom: str | None = None
    """The source construct that exports as these nodes."""
    count: int = 1
    nodes: list[str] = []
    """All the nodes that fail this way."""
    neighbourhood: list[Neighbour] = []
    trtexec_args: list[str] = []
    """Corrected shape flags."""
    kind: Literal["model", "shapes", "flags", "rtx-only", "predicted", "fp16"] | None = None
    """What the model showed the trouble to be, if it did."""
    rewrites: list[str] = []
    """Those that `fix` has for it. Empty unless they cover all of it."""


class Diagnosis(Advice):
    pattern: str | None
    title: str
    cause: str
    phase: Phase | None = None
    node: str | None = None
    op: str | None = None
    evidence: list[Evidence] = []
    follow_on: int = 0
    """How many further errors are consequences of this one."""
    repeats: int = 1
    confirmation: Confirmation = Field(default_factory=Confirmation)
    observed: Observed | None = None
    confirm_with: str | None = None
    """A command that would try it on the user's own model or machine."""
    fixes: list[Fix] = []
    guesses: list[str] = []
    """For an unknown error, the patterns with the nearest wording."""
    missing: list[str] = []
    """What the log would have to hold for a better answer."""
    in_model: InModel | None = None
    environment: Environment | None = None
    """That of its own run, where it is not the report's."""


class Note(Advice):
    pattern: str | None = None
    title: str
    harmless: bool
    detail: str = ""
    count: int = 1
    evidence: list[Evidence] = []
    observed: Observed | None = None
    fixes: list[Fix] = []


class Report(Record):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    source: str | None = None
    """The file that was read, when there was one."""
    outcome: Outcome
    headline: str | None = None
    """What became of a model that was built and drew no diagnosis."""
    predicted_for: str | None = None
    """For a model, the release that was asked for, when the engine is another one."""
    environment: Environment = Field(default_factory=Environment)
    diagnoses: list[Diagnosis] = []
    notes: list[Note] = []


class Kept(Record):
    """Values of the user's that a reproducer holds."""

    name: str
    """A tensor's, or an attribute's and its node's."""
    reason: Literal["shape", "failure"]
    """It is used only as a shape, axes or bounds; or with a stand-in the model fails otherwise."""
    count: int
    """Of numbers, and of bytes in strings."""
    values: str
    """The first few."""


class Reduction(Record):
    """What `reduce` did."""

    schema_version: Literal[1] = Field(default=1, alias="schema")
    source: str
    output: str | None = None
    """The file that was written; null if none was, and `detail` says why."""
    detail: str = ""
    engine: str
    pattern: str | None = None
    error: str | None = None
    trtexec_args: list[str] = []
    """The flags with which the output fails."""
    original_nodes: int
    nodes: int = 0
    operators: list[str] = []
    size: int = 0
    """In bytes."""
    has_weights: bool = False
    """They were asked for, or a value that could be one is kept for the failure."""
    kept: list[Kept] = []
    """Empty with --keep-weights, which keeps every value."""
    renamed: int = 0
    """Names that were replaced, since they may hold a path."""
    kept_constants: int = 0
    """Constants of a few numbers each that stayed, because shapes or the failure hang on them."""
    minimal: bool = False
    """False if time ran out first."""
    builds: int = 0
    in_model: InModel | None = None
    notes: list[str] = []


class Grade(str, Enum):
    """How far a rewrite keeps the model's meaning, safest first."""

    EXACT = "exact"
    RANGE = "exact-in-range"
    ASSUMED = "assumed"
    INTERFACE = "interface-changing"
    LOSSY = "lossy"

    @property
    def needs_consent(self) -> bool:
        return self not in (Grade.EXACT, Grade.RANGE)


RepairOutcome = Literal["fixed", "shapes", "unneeded", "needs-consent", "unchecked", "not-fixed"]
"""
fixed          a rewritten model builds, was compared, and was written
shapes         the model builds as it is, with other shapes
unneeded       the model builds as it is
needs-consent  only rewrites that were not allowed make it build
unchecked      a rewritten model builds, but could not be shown to compute the same
not-fixed      no rewrite makes it build
"""


class Comparison(Record):
    """The rewritten model against the original, on one set of random inputs."""

    point: str
    """`min`, `opt`, `max`, or `odd` or `mixed` for a shape between them."""
    data: str = "typical"
    """What the inputs held: `typical`, `sparse`, `zeros`, `negative` or `large`."""
    shapes: dict[str, tuple[int, ...]]
    ran: bool = True
    elements: int = 0
    """How many finite numbers were compared."""
    difference: float = 0.0
    """The largest absolute difference between them."""
    problem: str | None = None
    """None when the outputs are equal, to rounding."""


class Step(Record):
    """One rewrite, and the failure that it cleared."""

    rewrite: str
    summary: str
    grade: Grade
    caveat: str = ""
    assumptions: list[str] = []
    """What has to be true for the outputs to stay the same, and could not be proved."""
    allowed: bool = True
    nodes: list[str]
    origin: Origin | None = None
    """Where the first of them came from, if the exporter recorded it."""
    pattern: str | None = None
    error: str
    predicted: bool = False
    """The failure is one that kb/ expects of the release asked for, and no engine showed."""
    before: str
    after: str


class Rejection(Record):
    """A rewrite that was thrown away, usually because the outputs changed."""

    rewrite: str
    problem: str


class Repair(Record):
    """What `fix` did and found."""

    schema_version: Literal[1] = Field(default=1, alias="schema")
    source: str
    outcome: RepairOutcome
    output: str | None = None
    """The file that was written. Only `fixed` writes one."""
    engine: str
    predicted_for: str | None = None
    """The release asked for, when the engine is another one."""
    rewrites: list[Step] = []
    rejected: list[Rejection] = []
    interface: list[str] = []
    """How the inputs and outputs changed."""
    compared_on: str | None = None
    comparisons: list[Comparison] = []
    shape_change: str | None = None
    """Why `trtexec_args` are not the shapes that were given."""
    trtexec_args: list[str] = []
    command: str = ""
    """The user's trtexec command for the model to build, as the release spells it."""
    built: str = ""
    """What the engine built: the model, or all but the nodes that only the engine lacks."""
    size_rules: list[str] = []
    """What the sizes between min and max must be like, where not all of them run."""
    ran: list[str] = []
    """With new shapes and no rewrite, the points at which ONNX Runtime ran the model."""
    remaining: Report | None = None
    """For `not-fixed`, what `check` finds after the rewrites above."""
    notes: list[str] = []

    @property
    def done(self) -> bool:
        return self.outcome in ("fixed", "shapes", "unneeded")
