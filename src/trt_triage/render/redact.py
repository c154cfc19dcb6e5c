"""Take personal details out of text that is about to be published."""

import re
from typing import Any, TypeVar

from pydantic import BaseModel

Model = TypeVar("Model", bound=BaseModel)

_PUBLIC_HOSTS = r"(?:[\w-]+\.)*(?:github\.com|nvidia\.com|huggingface\.co|pytorch\.org|onnx\.ai)"
_USERS = re.compile(
    r"(?:(?<![\w.])/(?:home|media|run/media)/|[/\\]Users[/\\]+)"
    r"([\w.@-]{1,40}(?: [\w.-]{1,40}(?=\\))?)"
    r"|\b([\w.-]{1,40})@[\w.-]{1,80}:[~/]"
)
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
        (rf"(?<=://)(?!{_PUBLIC_HOSTS}(?![\w.-]))[\w.-]+", "HOST"),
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


class Redactor:
    """A user name seen in one path is taken out of every other path too."""

    def __init__(self, everything: str) -> None:
        found = {"".join(groups) for groups in _USERS.findall(everything)}
        names = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))
        self._user = re.compile(rf"(?<=[/\\~])(?:{names})(?![\w.-])") if names else None

    def text(self, text: str) -> str:
        text = self._user.sub("USER", text) if self._user else text
        for pattern, replacement in _RULES:
            text = pattern.sub(replacement, text)
        return text

    def data(self, value: Any) -> Any:
        if isinstance(value, dict):
            # A fix's sources are ours, and come from no log.
            return {k: v if k == "sources" else self.data(v) for k, v in value.items()}
        if isinstance(value, list):
            return [self.data(item) for item in value]
        return self.text(value) if isinstance(value, str) else value


def redact_text(text: str) -> str:
    return Redactor(text).text(text)


def redact(record: Model) -> Model:
    data = record.model_dump()
    return record.model_validate(Redactor(" ".join(_strings(data))).data(data))


def _strings(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _strings(item)]
    return [value] if isinstance(value, str) else []
