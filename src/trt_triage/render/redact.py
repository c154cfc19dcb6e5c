"""Take personal details out of a record that is about to be published."""

import re
from collections.abc import Collection, Iterator
from enum import Enum
from functools import partial
from pathlib import PureWindowsPath
from typing import Any, TypeVar

from pydantic import BaseModel

from trt_triage.render.folders import PUBLIC_HOSTS, private_paths
from trt_triage.report import (
    Advice,
    Diagnosis,
    Environment,
    Files,
    Fix,
    InModel,
    Neighbour,
    Origin,
    Reduction,
    Repair,
    Report,
    Step,
)

Model = TypeVar("Model", bound=BaseModel)

_FILES = {
    *((kind, "source") for kind in (Report, Reduction, Repair)),
    *((kind, "output") for kind in (Reduction, Repair)),
    (Origin, "file"),
    *((Files, kind) for kind in Files.model_fields),
}
_SHELL = {(Repair, "command"), (Fix, "command"), (Fix, "flags")}
_MODEL_NAMES = {
    *((kind, "nodes") for kind in (InModel, Step)),
    *((kind, "op") for kind in (Diagnosis, Neighbour)),
    (Diagnosis, "node"),
    (Environment, "last_layer"),
    (Environment, "shapes"),
    (Environment, "made_up_shapes"),
    (InModel, "culprit"),
    (Neighbour, "name"),
    (Reduction, "operators"),
}
_QUOTED = re.compile(r"""((?:'[^'\n]*'|"[^"\n]*")+)""")

_SECRET_NAME = (
    r"[\w-]{0,30}(?:token|password|passwd|secret|api[_-]?key|access[_-]?key|model[_-]key)"
)
_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\b(GPU|MIG)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", r"\1-UUID"),
        (r"\b(?:hf_|gh[pousr]_|github_pat_|glpat-|nvapi-|sk-|xox[abprs]-)[\w-]{16,}", "TOKEN"),
        (r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*", "TOKEN"),
        (r"\b(Bearer|Basic) [\w.~+/=-]{12,}", r"\1 TOKEN"),
        (rf"""(?i)(?<![\w-])({_SECRET_NAME}["']?(?:=|: ?)["']?)[^\s"'&]{{4,}}""", r"\1TOKEN"),
        (rf"(?i)((?<!\S)(?:--{_SECRET_NAME}|--key|-k) )[^\s-]\S{{3,}}", r"\1TOKEN"),
        (r"(?i)([?&](?:sig|signature|x-amz-\w+|key)=)[^\s&\"']+", r"\1TOKEN"),
        (r"(?<=://)[^\s/@]{1,200}@", ""),
        (rf"(?<=://)(?!{PUBLIC_HOSTS}(?![\w.-]))[\w.-]+", "HOST"),
        (r"(?<![\w.+-])[\w.+-]{1,64}@[A-Za-z][\w.-]{0,80}", "USER@HOST"),
        (r"(?<![\w\\:])(\\\\)[\w.-]+(?=\\)", r"\1HOST"),
        (r"(?i)\b(host(?:name)?[=:] ?)[A-Za-z][\w.-]+", r"\1HOST"),
        (r"(?m)^(\w{3} +\d{1,2} \d\d:\d\d:\d\d )\S+", r"\1HOST"),
        (r"\[[A-Za-z][\w-]{2,60}(:\d{3,7}\])", r"[HOST\1"),
        (r"(?<![\w./-])[\w.-]{1,120}\.(?:local|internal|corp|lan)(?:\.\w+)*(?![\w/])", "HOST"),
        # 10.3.0.26 is more often a TensorRT version than an address, unless a port follows.
        (r"\b(?:192\.168|172\.(?:1[6-9]|2\d|3[01]))(?:\.\d{1,3}){2}\b", "HOST"),
        (r"\b\d{1,3}(?:\.\d{1,3}){3}(?=:\d{2,5}\b)", "HOST"),
    )
]


def redact(record: Model) -> Model:
    """Every field is searched, whatever it is for."""
    redactor = _Redactor(set(_values(record, _MODEL_NAMES)), set(_values(record, _FILES)))
    result: Model = redactor.value(record)
    return result


def redact_text(text: str) -> str:
    return _Redactor(set(), set()).text(text)


def file_name(path: str) -> str:
    """For a value that is known to be a file's path, with either kind of separator."""
    return PureWindowsPath(path).name


class _Redactor:
    def __init__(self, names: set[str], files: set[str]) -> None:
        self._names, self._files = names, sorted(files, key=len, reverse=True)

    def value(self, value: Any, own: str = "", shell: bool = False) -> Any:
        if isinstance(value, str) and not isinstance(value, Enum):
            return self.text(value, own, shell)
        if isinstance(value, list):
            return [self.value(item, own) for item in value]
        if isinstance(value, dict):
            return {self.value(key): self.value(item) for key, item in value.items()}
        if not isinstance(value, BaseModel):
            return value
        own = value.wording if isinstance(value, Advice) else ""
        fields = {
            name: self.value(item, own, (type(value), name) in _SHELL)
            for name, item in value
            if name not in ("wording", "sources")
        }
        return value.model_copy(update=fields)

    def text(self, text: str, own: str = "", shell: bool = False) -> str:
        """What our `own` wording spells out did not come from the user, and stays."""
        for path in (path for path in self._files if path in text and path not in own):
            text = self._with_name_alone(text, path)
        # In a command, a path has spaces only inside quotes.
        parts = enumerate(_QUOTED.split(text) if shell else ["", text])
        text = "".join(self._without_folders(part, own, at % 2 == 1) for at, part in parts)
        for pattern, replacement in _RULES:
            text = pattern.sub(partial(_unless_own, replacement, own), text)
        return text

    def _with_name_alone(self, text: str, path: str) -> str:
        """Where it is only the end of a longer path, that one has to be found whole."""
        others = [found for found, _ in private_paths(text, self._names, True)]

        def shortened(found: re.Match[str]) -> str:
            is_end = any(o.start < found.start() and found.end() <= o.end for o in others)
            return found[0] if is_end else file_name(path)

        return re.sub(rf"(?<![^\s'\"`=(]){re.escape(path)}", shortened, text)

    def _without_folders(self, text: str, own: str, spaces: bool) -> str:
        parts, at = [], 0
        for path, shown in private_paths(text, self._names, spaces):
            if text[path.start : path.end].removesuffix(shown) not in own:
                parts += [text[at : path.start], shown]
                at = path.end
        return "".join([*parts, text[at:]])


def _unless_own(replacement: str, own: str, found: re.Match[str]) -> str:
    return found[0] if found[0] in own else found.expand(replacement)


def _values(record: BaseModel, fields: Collection[object]) -> Iterator[str]:
    """Those of these fields, at any depth. A mapping gives its keys."""
    for name, value in record:
        for item in value if isinstance(value, list | dict) else [value]:
            if isinstance(item, BaseModel):
                yield from _values(item, fields)
            elif item and (type(record), name) in fields:
                yield item
