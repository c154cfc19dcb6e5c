"""The ONNX parser's report on a node, which spans many messages and differs by release."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, takewhile

from trt_triage.log.messages import Message, is_parser_status

Attribute = int | float | str | list[int] | list[float]

LEAD_IN = 12
"""How many messages before a report can be the errors that led to it."""
MAX_DESCRIPTION = 8

_HEADER = re.compile(r"While parsing node number (?P<index>-?\d+)(?: \[(?P<op>[\w.:]+))?")
_FUNCTION = re.compile(r"In function (?P<function>\w+)(?=:|$)")
_ONE_LINE = re.compile(
    r"In node (?P<index>-?\d+) (?:with name: (?P<name>.{0,300}?) ?and operator: "
    r"(?P<op>[\w.:]*) ?)?\((?P<function>\w+)\)"
)
_INVALID_NODE = re.compile(r"Invalid Node - ([^\s\[]+)")
_OPERATOR_FUNCTION = re.compile(
    r"(?:import|check)(?!Model|Input|FallbackPlugin|Local|Function|Spatial|NotInvalid)([A-Z]\w*)"
)
_PLUGIN_LOOKUP = re.compile(r"(?:registered for op|using pluginName): (\w+)")
_CONTROL_FLOW = ("If", "Loop", "Scan")
_DUMP_START = re.compile(r'(?:input|output|op_type): "')
_DUMP_FIELD = re.compile(r'\b(input|output|name|op_type): "([^"]*)"')
_DUMP_ATTRIBUTE = re.compile(r'attribute \{[^{}"]{0,80}name: "(\w+)"([^{}]*)\}')
_DUMP_VALUE = re.compile(r'\b(ints|floats|i|f): (-?\d{1,19}(?:\.\d+)?(?:e[+-]?\d\d?)?)|\bs: "(.*)"')
_VERBOSE_INPUTS = re.compile(r"(?P<name>\S*) ?\[(?P<op>\w+)\] inputs: ")
_VERBOSE_TENSOR = re.compile(r"-> \(([-\d, ]{0,200})\)(?:\[(\w+)\])?")


@dataclass
class ParserReport:
    start: int
    """The report is messages[start:end], and messages[lead_in:start] led to it."""
    end: int
    lead_in: int = 0
    description: int | None = None
    """The message that says what is wrong."""
    index: int | None = None
    op: str | None = None
    name: str | None = None
    function: str | None = None
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    attributes: dict[str, Attribute] = field(default_factory=dict)
    input_types: list[tuple[str, list[int]]] = field(default_factory=list)
    """TensorRT's type name, which may be empty, and the dimensions; only in a verbose log."""
    one_line: bool = False
    """It is a script's print of the error object, which names a node even inside a subgraph."""


def read_parser_reports(messages: Sequence[Message]) -> list[ParserReport]:
    reports: list[ParserReport] = []
    looked_up: list[str] = []
    position = read = 0
    while position < len(messages):
        report = _read_report(messages, position)
        if report is None:
            position += 1
            continue
        floor = max(reports[-1].end if reports else 0, position - LEAD_IN)
        _read_lead_in(report, messages, floor)
        if reports:
            _copy_if_same_node(reports[-1], report)
        looked_up += _PLUGIN_LOOKUP.findall(" ".join(m.text for m in messages[read:position]))
        read = position
        _settle_operator(report, messages[position].text, looked_up)
        reports.append(report)
        position = report.end
    return reports


def _settle_operator(report: ParserReport, opening: str, looked_up: Sequence[str]) -> None:
    """For a node in a subgraph, the header names some node of the outer graph instead."""
    function, named = report.function or "", report.op
    own = _OPERATOR_FUNCTION.fullmatch(function)
    plausible = () if named in _CONTROL_FLOW else (named,)
    if named and _ONE_LINE.search(opening):
        return
    if own and (not named or named in _CONTROL_FLOW or function.startswith("check")):
        report.op = own[1]
    elif "FallbackPlugin" in function and named and named not in (looked_up or plausible):
        report.op = looked_up[0] if len(set(looked_up)) == 1 else None
    if named and report.op != named:
        report.name, report.attributes = None, {}


def _read_report(messages: Sequence[Message], start: int) -> ParserReport | None:
    text = messages[start].text
    report = ParserReport(start, start + 1)
    if found := _ONE_LINE.search(text):
        report.one_line = True
        _set_fields(report, found)
        _read_description(report, messages, start)
    elif found := _HEADER.search(text):
        _set_fields(report, found)
        _read_body(report, messages, start + 1)
    elif "Begin node" in text or _DUMP_START.match(text) or _FUNCTION.search(text):
        _read_body(report, messages, start)
    elif _INVALID_NODE.search(text):  # A paste that begins at the description.
        _read_description(report, messages, start)
    else:
        return None
    return report


def _set_fields(report: ParserReport, found: re.Match[str]) -> None:
    for name, value in found.groupdict().items():
        if value:
            setattr(report, name, int(value[:12]) if name == "index" else value)


def _read_body(report: ParserReport, messages: Sequence[Message], start: int) -> None:
    """Read the node dump, if there is one, then `In function f:` and the description."""
    dump: list[str] = []
    in_dump, strays = False, 0
    for position in range(start, len(messages)):
        text = messages[position].text
        if found := _FUNCTION.search(text):
            _set_fields(report, found)
            alone = text.endswith((":", found[0]))
            _read_description(report, messages, _status(messages, position) if alone else position)
            break
        if is_parser_status(text):
            _read_description(report, messages, position)
            break
        if text.startswith("&&&&") or _HEADER.search(text) or _ONE_LINE.search(text):
            break
        in_dump = in_dump or "Begin node" in text or bool(_DUMP_START.match(text))
        if messages[position].severity == "info" and not _is_dump(text):
            continue
        if in_dump and (messages[position].continues or _is_dump(text)):
            dump.append(text)
            report.end = position + 1
            in_dump = "End node" not in text
        elif (strays := strays + messages[position].from_tensorrt) > 2:
            break
    _read_dump(report, " ".join(dump))


def _status(messages: Sequence[Message], function: int) -> int:
    """The description follows `In function f:`, though lines of stdout may come between."""
    nearby = range(function + 1, min(function + MAX_DESCRIPTION, len(messages)))
    later = list(takewhile(lambda position: not _FUNCTION.search(messages[position].text), nearby))
    status = (position for position in later if is_parser_status(messages[position].text))
    own = (position for position in later if messages[position].severity not in ("info", "verbose"))
    return next(chain(status, own), function)


def _is_dump(text: str) -> bool:
    return " node " in text or bool(_DUMP_FIELD.search(text)) or text.endswith(("{", "}"))


def _read_description(report: ParserReport, messages: Sequence[Message], position: int) -> None:
    report.description, report.end = position, position + 1
    wrapped = _INVALID_NODE.search(messages[position].text)
    if not wrapped:
        return
    report.name = report.name or wrapped[1]
    # The errors that made the node invalid follow with no prefix.
    for message in messages[position + 1 : position + MAX_DESCRIPTION]:
        bare_error = message.text.startswith(("[", "I")) and "Error Code" in message.text
        bare = message.severity in (None, "info") or message.continues or bare_error
        if not bare or _ONE_LINE.search(message.text) or message.text.startswith("&&&&"):
            break
        report.end += 1


def _read_dump(report: ParserReport, dump: str) -> None:
    if named := re.search(r"Node name: (?!-+ End)(\S+)", dump):
        report.name = named[1]
    own = dump.partition(" g {")[0]  # The rest belongs to the nodes of a subgraph.
    for key, value in _DUMP_FIELD.findall(own.partition("attribute {")[0]):
        if key in ("input", "output"):
            (report.inputs if key == "input" else report.outputs).append(value)
        elif value:
            setattr(report, "op" if key == "op_type" else "name", value)
    for name, body in _DUMP_ATTRIBUTE.findall(own):
        if values := _DUMP_VALUE.findall(body):
            report.attributes[name] = _attribute(values)


def _attribute(values: list[tuple[str, str, str]]) -> Attribute:
    kind, _, text = values[0]
    numbers = [number for _, number, _ in values if number]
    if kind in ("i", "ints"):
        ints = [int(number) if number.lstrip("-").isdigit() else 0 for number in numbers]
        return ints if kind == "ints" else ints[0]
    floats = [float(number) for number in numbers]
    return floats if kind == "floats" else floats[0] if kind else text


def _read_lead_in(report: ParserReport, messages: Sequence[Message], floor: int) -> None:
    report.lead_in = report.start
    while report.lead_in > floor and not messages[report.lead_in - 1].text.startswith("&&&&"):
        report.lead_in -= 1
        text = messages[report.lead_in].text
        if found := _VERBOSE_INPUTS.match(text):
            # Static checks run before any node is imported, so this line is some other node's.
            if report.op in (None, found["op"]) and report.name in (None, found["name"]):
                _set_fields(report, found)
                report.input_types = [
                    (kind, [int(dim) for dim in re.findall(r"-?\d{1,12}", dims)])
                    for dims, kind in _VERBOSE_TENSOR.findall(text)
                ]
            return


def _copy_if_same_node(earlier: ParserReport, report: ParserReport) -> None:
    """Scripts print each parser error again, in one line and with less detail."""
    echo = report.function == earlier.function and report.index in (earlier.index, -1)
    if echo and report.op in (None, earlier.op) and report.name in (None, earlier.name):
        report.op, report.name = earlier.op, earlier.name
