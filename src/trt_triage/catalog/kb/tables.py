"""The schema of the files in kb/, and the records that look-ups return."""

from datetime import date
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from trt_triage.catalog.templates import Verbatim
from trt_triage.versions import in_range, parse


def _version(value: str) -> str:
    parse(value)
    return value


Version = Annotated[str, AfterValidator(_version)]
# Long lists are written as one string of words, which wraps and diffs better than an array.
Words = Annotated[list[str], BeforeValidator(lambda v: v.split() if isinstance(v, str) else v)]
# Our own code, which a template must paste as it is rather than quote as it does a capture.
Snippet = Annotated[str, AfterValidator(Verbatim)]


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Table(Record):
    """One file. Its sources cover every row that names none of its own."""

    sources: list[str] = Field(min_length=1)


class Lifetime(Record):
    """The releases that have something. No `since` means that it predates the tables."""

    since: Version | None = None
    removed: Version | None = None

    @property
    def versions(self) -> str:
        bounds = ((">=", self.since), ("<", self.removed))
        return ",".join(sign + version for sign, version in bounds if version)

    def exists(self, version: str) -> bool:
        return in_range(version, self.versions)


class Release(Record):
    version: Version
    released: date | None = None
    max_opset: int | None = None
    min_opset: int | None = None
    python: tuple[Version, Version] | None = None
    container: str | None = None


class Releases(Table):
    releases: list[Release]


class Rewrite(Record):
    """PyTorch code that exports an operator, and equal code that does not. Both set `y`."""

    given: str
    before: Snippet
    after: Snippet
    when: str = ""


class OperatorNotes(Record):
    note: str = ""
    torch: str = ""
    rewrite: Rewrite | None = None


class Operator(OperatorNotes):
    """A standard ONNX operator. `since` is None when no covered release imports it."""

    name: str
    since: Version | None
    rtx: bool
    rtx_needs_gpu: bool

    @property
    def fails_on_rtx_alone(self) -> bool:
        """Whether TensorRT has it, and TensorRT-RTX with no GPU fails on it."""
        return self.since is not None and (self.rtx_needs_gpu or not self.rtx)

    def exists(self, version: str) -> bool:
        return self.since is not None and in_range(version, f">={self.since}")


class Operators(Table):
    since: dict[Version, Words]
    absent: Words
    rtx_lacks: Words
    rtx_needs_gpu: Words
    about: dict[str, OperatorNotes]


class CustomOperator(Lifetime):
    """Operators outside the ONNX standard. The lifetime is that of TensorRT's own plugin."""

    names: Words
    kind: Literal["bundled", "plugin", "export"]
    project: str
    library: str | None = None
    advice: str
    sources: list[str] = Field(min_length=1)


class CustomOperators(Record):
    operators: list[CustomOperator]


class Limit(Record):
    """Something that nodes of `ops` may not do, from release `since` until `lifted`.

    initializer: `input` is neither an initializer nor a Constant's output.
                 With `dequantized`, a DequantizeLinear's output passes too.
    attribute:   `attribute`, or an element of it, is in `values`, or is not in `allowed`.
                 With neither list, any value counts.
    input:       the node has the optional input number `input`.
    type:        `input` has an element type in `values`, named as in onnx.TensorProto.
    rank:        `input` has more than `maximum` dimensions.
    value:       `input` is a constant above `maximum`.
    output:      the node has the optional output number `output`.

    With `ignored`, the parser does not refuse such a node but drops that input or attribute.
    With `on_rtx`, TensorRT-RTX still refuses an attribute that TensorRT has come to take.
    """

    ops: Words
    kind: Literal["initializer", "attribute", "input", "type", "rank", "value", "output"]
    summary: str
    input: int | None = None
    output: int | None = None
    attribute: str | None = None
    values: list[str | int] = []
    allowed: list[str | int] = []
    maximum: int | None = None
    ignored: bool = False
    on_rtx: bool = False
    dequantized: bool = False
    opsets: tuple[int, int] = (1, 1000)
    since: Version | None = None
    lifted: Version | None = None

    def applies(self, version: str) -> bool:
        return Lifetime(since=self.since, removed=self.lifted).exists(version)


class DataType(Record):
    """An ONNX element type. `since` is None when no covered release takes it."""

    since: Version | None = None
    note: str = ""


class Limits(Table):
    limits: list[Limit]
    types: dict[str, DataType]


class Advice(Record):
    """What to do where a name is missing. `before` uses it, and `after` does without."""

    advice: str = ""
    before: Snippet = ""
    after: Snippet = ""


class Name(Lifetime, Advice):
    """A trtexec flag, or a class or member of the Python or C++ API."""

    name: str


class _Cohort(Lifetime):
    names: Words


class _Change(Advice):
    names: Words


class Names(Table):
    cohorts: list[_Cohort]
    changes: list[_Change]

    def by_name(self) -> dict[str, Name]:
        advice = {n: c.model_dump(exclude={"names"}) for c in self.changes for n in c.names}
        return {
            name: Name(name=name, since=c.since, removed=c.removed, **advice.get(name, {}))
            for c in self.cohorts
            for name in c.names
        }


class Flags(Names):
    # A regex for a whole argument, and the same request in another release's words.
    translations: list[tuple[str, str]]
    # Releases, flags, a regex for part of a value, and what those releases want in its place.
    respellings: list[tuple[str, str, str, str]]


class Api(Names):
    # Members whose bare name also belongs to another class or library.
    ambiguous: Words


class Gpu(Record):
    capability: str
    architecture: str
    names: list[str]
    first: Version | None = None
    last: Version | None = None
    jetson: bool = False
    rtx: bool = False

    @property
    def versions(self) -> str:
        bounds = ((">=", self.first), ("<=", self.last))
        return ",".join(sign + version for sign, version in bounds if version)


class Gpus(Table):
    gpus: list[Gpu]


class CudaStatus(Record):
    number: int
    name: str
    text: str


class CudaStatuses(Table):
    statuses: list[CudaStatus]


class JetPack(Record):
    """The JetPack releases from `jetpack` to `last`, which all ship one TensorRT."""

    jetpack: Version
    last: Version
    l4t: Version | None = None
    cuda: Version | None = None
    tensorrt: Version
    boards: list[str]


class Platforms(Table):
    jetpacks: list[JetPack]
    deepstream: dict[Version, Version]
