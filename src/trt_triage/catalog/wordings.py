"""The lines of a product's file, written out as needles and regexes."""

import re

from trt_triage.log.signs import Wording

FILE_KINDS = ("model", "engine", "config", "log", "plugin", "weights", "cache")

_SHAPE = r"\d{1,12}(?:(?:x|, ?)\d{1,12}){0,8}"
_VALUES = {
    **dict.fromkeys(("min", "opt", "max", "made_up"), _SHAPE),
    "input": r"(?<![^\s{])[^\s{]{1,200}?",
    "release": r"\d{1,2}\.\d{1,2}(?:\.\d{1,2})?",
    "gpu": r"\w[\w .()-]{1,60}$",
    "layer": r".{1,300}?",
    "capability": r"\d{1,2}\.\d",
}
FACTS = (*FILE_KINDS, *_VALUES, "command")
_PLACEHOLDER = re.compile(rf"<({'|'.join([*FILE_KINDS, *_VALUES])}|\*)>")
_CHARACTER = r"""[^\s"'`<>|*?{}()\[\],;:=]"""


def from_line(product: str, meaning: str, line: str, frequent: bool) -> Wording:
    """`Loading <engine> for TensorRT`. Its longest literal part is its needle."""
    anchor, parts = "^" * line.startswith("^"), _PLACEHOLDER.split(line.removeprefix("^"))
    literals, names = parts[::2], parts[1::2]
    regex = anchor + re.escape(literals[0])
    for name, before, after in zip(names, literals, literals[1:], strict=False):
        regex += _capture(name, first=not before, last=not after) + re.escape(after)
    needle = max(literals, key=len)
    return Wording(product, meaning, needle, regex if names or anchor else None, frequent)


def _capture(name: str, *, first: bool, last: bool) -> str:
    if name == "*":
        return ".{0,300}?"
    if name in _VALUES:
        return f"(?P<{name}>{_VALUES[name]})"
    path = r"""(?<![^\s"'])[^\s"']{1,400}""" if first else r"""[^\s"'][^"']{0,400}?"""
    return rf"""["']?(?P<{name}>{path})""" + (r"""(?=["']|[.,]*$)""" if last else """["']?""")


def from_extension(product: str, kind: str, extension: str) -> Wording:
    """A file's name anywhere in a line. `torch.onnx` and `self.engine` are not one."""
    end = rf"{re.escape(extension)}(?![\w/\\(-]|\.\w)"
    forms = (
        rf"""(?<!\w)[A-Za-z]:[\\/][^"'<>|*?:]{{1,300}}?{end}""",
        # In quotes, but not as the name of a module.
        rf"""(?<=["'])(?<!module ')(?<!named ')(?<!from ')(?!(?:torch|ai)\.)"""
        rf"""(?:/[^"'<>|*?:{{}}]{{1,300}}|{_CHARACTER}{{1,300}}){end}(?=["'])""",
        # With a folder, a digit or a hyphen; or where only a file can stand. At the start of a
        # line, it may be the end of a path that was wrapped.
        rf"""(?<=[\s=(\[,:])(?={_CHARACTER}{{0,300}}[/\\\d-]){_CHARACTER}{{1,300}}{end}""",
        rf"""(?:(?<=onnx=)|(?<=ngine=)|(?<=file )|(?<=oading )|(?<=: ))(?!self\.)\w{{1,99}}{end}""",
    )
    # `dir/a.onnx` after `/my ` may be the end of a path that has a space.
    cut = rf"(?<!\S)/\S{{1,300}} (?![-/.~]){_CHARACTER}{{1,300}}{end}"
    return Wording(product, "mention", extension, f"{cut}|(?P<{kind}>{'|'.join(forms)})", True)


def from_program(product: str, program: str) -> Wording:
    """A command as it was typed, after a prompt or at the start of a line."""
    name, _, action = program.partition(" ")
    start = r"(?:^|(?<=[$#%>+] )|(?<=[$>!])|(?<=ommand: )|(?<=unning: ))(?:sudo )?"
    path = r"""(?:python[\d.]{0,5} )?(?:"[^"]{1,300}[\\/]|[^\s$>!"]{0,300}[\\/])?"""
    words = rf"""{re.escape(name)}(?:\.exe)?"? {re.escape(action)}.{{1,4000}}"""
    return Wording(product, "command", name, f"{start}(?P<command>{path}{words})", True)
