"""Lines that hold a log as a value: Python's repr, a JSON record, or text with `<br>` for breaks.

The lines inside are parted by CR, so each keeps the number of the line that held them.
"""

import re
from collections.abc import Iterator

_ESCAPE = r"""\\(?:[\\'"/bfnrt]|x[0-9a-f]{2}|u[0-9a-fA-F]{4}|U000[0-9a-f]{5})"""
_BODY = rf"[^QUOTE\\]*(?:{_ESCAPE}[^QUOTE\\]*)*"
_CUT = r"(?:\\\w{0,8})?$"
_LITERAL = (
    r"""(?<![\w\\])(?P<opening>b?(?:(')|"))(?P<body>(?(2)"""
    + _BODY.replace("QUOTE", "'")
    + "|"
    + _BODY.replace("QUOTE", '"')
    + rf"""))(?:(?P<closing>(?(2)'|"))|{_CUT})"""
)
_LOGGED = (
    r"(?:&&&& |\[\d\d/\d\d/\d{4}-|\[(?:[EWIV]|TRT|TensorRT)\] |Traceback \(most|[EWI]\d{4} \d)"
)
_FIELD = (
    r"""(?:\b(?:std(?:out|err)|output|msg)=|["'](?:std(?:out|err)|log|msg|message)["'] ?: ?)$"""
)
_PUNCTUATION = " \t,()[]{}"
_HINT = re.compile(r"""\\n|\{"|<[bB][rR]\b|^[\s(\[{]*b?['"]|(?:stdout|stderr|msg)=b?['"]""")
_NEWLINE = b"\\n"


def unescape_block(block: bytes) -> bytes:
    """Unwrap the lines that have an escaped line break, since they can be of any length."""
    if b"\\" not in block:
        return block
    parts: list[bytes] = []
    done = 0
    while (found := block.find(_NEWLINE, done)) >= 0:
        start = max(block.rfind(b"\n", done, found) + 1, done)
        end = block.find(b"\n", found) + 1 or len(block)
        line = block[start:end].rstrip(b"\r\n")
        inner = unescape(line.decode(errors="replace")).encode(errors="replace")
        parts += (block[done:start], inner, block[start + len(line) : end])
        done = end
    return b"".join((*parts, block[done:]))


def cut_long_line(line: bytes) -> tuple[bytes, bytes] | None:
    """Cut after an escaped line break, and open the string again for the rest."""
    cut = line.rfind(_NEWLINE) + len(_NEWLINE)
    if cut < len(line) // 2:
        return None
    *_, last = None, *re.finditer(_LITERAL, line[:cut].decode(errors="replace"))
    opening = last["opening"].encode() if last and not last["closing"] else b""
    return line[:cut], opening + line[cut:]


def unescape(line: str) -> str:
    """The line itself, unless it holds a log."""
    if not _HINT.search(line):
        return line
    text = _from_record(line) if '{"' in line else None
    if text is None:
        text = "\n".join(filter(None, _parts(line))) if re.search("""['"\\\\]""", line) else line
    text = re.sub(r"(?i)<br ?/?>", "\n", text)
    return text.replace("\r\n", "\n").replace("\n", "\r")


def _from_record(line: str) -> str | None:
    """Behind a prefix, it takes a time to tell a record from JSON that a message quotes."""
    from trt_triage.log.formats.records import record_in

    start = line.index('{"')
    prefix, record = line[:start].strip(" \t\x1e"), record_in(line[start:].rstrip(" \r,"))
    if record is None or (prefix and not record.time):
        return None
    return "\n".join(f"{prefix} {inner}" if prefix else inner for inner in record.text.splitlines())


def _parts(line: str) -> Iterator[str]:
    """The strings that hold a log, and the text around them."""
    strings = list(re.finditer(_LITERAL, line))
    alone = not re.sub(_LITERAL, "", line).strip(_PUNCTUATION)
    listed = alone and (strings[1:] or re.match(r"[(\[]?(?:b?'|b\")|\W*" + _LOGGED, line))
    wanted = [s for s in strings if (listed and not _is_path(s)) or _holds_log(s, line)]
    if not wanted:
        yield _bare(line)
        return
    done, ending = 0, ""
    for string in wanted:
        before, done = line[done : string.start()], string.end()
        text = _decoded(string["body"], string["opening"].startswith("b")).rstrip("\r\n")
        if "CompletedProcess(" in before:  # It gives the status first, though that came last.
            ending, before = before, ""
        if before.endswith((": ", "] ")) and not re.search(_FIELD, before[-20:]):
            yield before + text
        else:
            yield from (_bare(before).strip(_PUNCTUATION), text)
    yield from (_bare(line[done:]).strip(_PUNCTUATION), ending)


def _holds_log(string: re.Match[str], line: str) -> bool:
    body, before = string["body"], line[max(string.start() - 20, 0) : string.start()]
    if _is_path(string):
        return False
    if re.search(_FIELD, before) or re.search(rf"\\n{_LOGGED}", body):
        return True
    # A traceback shows lines of source, which can be a string that ends in a line break.
    whole_message = (not before and "\\n" in body[:-2]) or (
        before.endswith("] ") and string.end() == len(line)
    )
    wrapped = whole_message or string["opening"].startswith("b") or re.match(_LOGGED, body)
    return bool(wrapped) and "\\n" in body and (" " in body or not before)


def _is_path(string: re.Match[str]) -> bool:
    r"""In C:\new and .\net.onnx, nothing is escaped."""
    return bool(re.match(r"(?:[A-Za-z]:|\.\.?)\\[^\\]", string["body"]))


def _bare(text: str) -> str:
    """A string that has lost its opening quote is known by the prefixes after its breaks."""
    escaped = re.search(rf"\\n{_LOGGED}", text) and re.fullmatch(
        rf"({_BODY.replace('QUOTE', '')}){_CUT}", text
    )
    return _decoded(escaped[1], is_bytes=False) if escaped else text


def _decoded(body: str, is_bytes: bool) -> str:
    if "\\/" in body:  # JSON's one escape that Python lacks.
        body = re.sub(r"(\\\\)|\\(/)", r"\1\2", body)
    if is_bytes:
        data = body.encode().decode("unicode_escape").encode("latin-1", "replace")
        return data.decode(errors="replace")
    text = body.encode("latin-1", "backslashreplace").decode("unicode_escape")
    # JSON writes a character past U+FFFF as a pair of surrogates.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
