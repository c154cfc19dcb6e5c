"""Find what may be paths in a text: POSIX, Windows, UNC or URL, escaped or with spaces."""

from typing import NamedTuple

import regex

_SUFFIXES = (
    r"onnx(?:[._]data)?|ort|engine|plan|trt|trtmodel|wts|etlt|tlt|uff|pb|pbtxt|prototxt|caffemodel"
    r"|pt2?|pth|ckpt|ts|ep|h5|keras|tflite|pkl|nemo|pdmodel|pdiparams|gguf|safetensors|weights|bin"
    r"|cache|timing|table|calib|profile|np[yz]|raw|dat|csv|jsonl?|ya?ml|toml|ini|cfg|conf|xml|txt"
    r"|log|jpe?g|png|bmp|ppm|pgm|mp4|mkv|avi|h26[45]|wav|zip|tar|t?gz|whl|deb|rpm|ipynb|py[cdx]?"
    r"|sh|bat|cmake|jar|exe|dll|lib|dylib|so(?:\.\d+)*|cpp|cxx|cc|cuh?|hpp|cs|rs|go|java|[acho]"
)
_SUFFIX = rf"\.(?i:{_SUFFIXES})"
_FILE = regex.compile(rf"{_SUFFIX}$")

_SEPARATOR = r"""(?:/|\\(?![ "'])|%2[Ff]|%5[Cc])++"""
# A shell may have escaped a space or an apostrophe.
_LETTER = rf"""(?:\\[ ]|'"'"'|(?<=\w)'(?=\w)|(?!{_SEPARATOR})[^\s/\\:;,="'`<>|()\[\]{{}}&‘’“”])"""
_WORD = rf"(?:{_LETTER}|(?<=\w)’(?=\w)|\(\w[\w ]{{0,40}}\)|\[\w[\w ]{{0,40}}\])++"
_JOINT = rf"(?<!{_SUFFIX})(?:[,=&]|(?<=\d):(?=\d))"
_SPACE = rf"(?<!{_SUFFIX})(?:,? |  | & )(?!--?\w|[~.$]\S*/)"

_URL = r"(?i:file):(?://localhost)?(?=/)|[A-Za-z][\w+]{1,15}://[^\s/\\\"'<>]*+(?=/)"
# In --loadInputs=x:/data/x.bin, x is no drive.
_DRIVE = r"(?:\\{2,4}[?.]\\{1,2})?(?<!Inputs=|,(?=[a-z]:/))[A-Za-z](?::|%3A)"
_START = regex.compile(
    rf"(?<!{_LETTER})(?:(?P<root>{_URL})"
    rf"|(?:-[IL]|@)?+\K(?P<root>{_DRIVE}|~[\w.-]*|\$\{{?\w+\}}?|%\w+%|\.\.?|)(?={_SEPARATOR})"
    rf"|(?<=--\w+=)(?P<flag>)(?=\w)|(?={_LETTER}++{_SEPARATOR}))"
)
_NAME = (
    rf"(?:{_LETTER}++(?:{_JOINT}| ?\(\d+\))){{1,6}}{_LETTER}+(?<={_SUFFIX})(?![\w-])"
    rf"|{_LETTER}*(?<!\w[.?!*]+)"
)
_UNSPACED, _SPACED = (
    regex.compile(
        rf"(?:{_SEPARATOR}(?:[A-Za-z]:{_SEPARATOR})?)?"
        rf"(?:{_WORD}(?:(?:{joint}){_WORD}){{0,12}}(?!(?<={_SUFFIX})\\+[nrt]){_SEPARATOR})*"
        rf"(?P<name>{_NAME})"
    )
    for joint in (_JOINT, f"{_JOINT}|{_SPACE}")
)
# A last part with spaces goes on to a closing quote or a flag, or to the end of a person's name.
_MORE = regex.compile(
    rf"(?<![$#])(?:(?:{_JOINT}|{_SPACE}){_WORD}){{1,8}}?"
    rf"(?:(?=\\*[\"'`’”](?!\w)| --\w)|(?<={_SUFFIX})$)"
    r"|(?<=[/\\]\p{Lu}[\w.-]*)(?:(?: \p{Ll}{2,3}){0,2} \p{Lu}[\w-]*){1,3}"
)


class Found(NamedTuple):
    start: int
    end: int
    root: str | None
    """A drive, a URL up to its host, `~`, a variable or dots. Empty for `/`; None if relative."""
    folders: str
    """As written, from the root to the last separator."""
    name: str

    @property
    def plain(self) -> str:
        """With single forward slashes."""
        return regex.sub(_SEPARATOR, "/", self.folders) + self.name


def is_file(name: str) -> bool:
    """Whether it ends as files do. john.doe does not."""
    return bool(_FILE.search(name))


def next_path(text: str, at: int, spaces: bool) -> tuple[Found, Found] | None:
    """The next candidate: up to its first space, and then as far as it could go."""
    start = _START.search(text, at)
    if start is None:
        return None

    def read(grammar: "regex.Pattern[str]", more: bool) -> Found:
        rest = grammar.match(text, start.end())
        assert rest
        name = rest.start("name")
        tail = more and not is_file(rest["name"]) and _MORE.match(text, rest.end())
        end = (tail or rest).end()
        return Found(start.start(), end, start["root"], text[start.start() : name], text[name:end])

    word = read(_UNSPACED, more=False)
    bounded = start["root"] is not None or start["flag"] is not None
    return word, read(_SPACED, more=True) if spaces and bounded else word
