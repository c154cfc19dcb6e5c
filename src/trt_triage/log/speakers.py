"""Part the lines of processes that wrote to one log, by the tag that a launcher puts on each."""

import re
from collections.abc import Iterable

from trt_triage.log.line_filter import Line

Lines = list[tuple[Line, str]]

_TAG = re.compile(
    # Open MPI and Horovod; torchrun's --tee.
    r".{0,160}\[(?P<launcher>(?:[\w.-]{1,80}@)?[\d,]{1,20}\](?=<std\w+>:)|default\d+\](?=:))"
    r"(?:<std\w+>)?: ?"
    r"|(?:\d{4}-\S+Z )?(?:"
    # srun --label, MPICH's -prepend-rank and a role of torchrun's; TensorRT's codes look the same.
    r"(?P<rank>\d{1,5}:(?= |$)|\[\d{1,5}\](?= |$)|\[[a-z_]+\d+\]:) ?"
    # docker compose, kubectl, journald, docker build, Ray and pdsh.
    r"|(?P<service>[\w.-]{1,80} \||\[pod/[^\]]{1,200}\]|#\d+(?= \d)|\(\w+ pid=\d+[^()]{0,40}\)"
    r"|[a-z][\w.-]{0,60}\d:(?= ))"
    r"|\w{3} \d{1,2} [\d:]{8} (?P<unit>\S+ [^\s:]+\[\d+\]):)"
)
_LOGGED = (
    r" ?(?:\d{4}-\S+Z |[\d.]+ )?"
    r"(?:&&&& |\[\d\d/\d\d/\d{4}-|\[[EWIV]\] |\[TRT\]|\[TensorRT(?:-LLM)?\](?!\[ERROR))"
)


def by_speaker(lines: Iterable[tuple[Line, str]]) -> dict[str, Lines]:
    """Each process's lines, without a rank's tag. Those that nobody is named for go under ""."""
    tagged = [(line, text, _TAG.match(text)) for line, text in lines]
    speakers = _speakers([tag for _, _, tag in tagged if tag])
    streams: dict[str, Lines] = {}
    for line, text, tag in tagged:
        speaker = _name(tag) if tag and _name(tag) in speakers else ""
        if tag and speaker and tag.lastgroup in ("launcher", "rank"):
            text = text[tag.end() :]
        streams.setdefault(speaker if len(speakers) > 1 else "", []).append((line, text))
    return streams


def is_tagged(text: str) -> bool:
    return bool(_TAG.match(" ".join(text.split())))


def _speakers(tags: list[re.Match[str]]) -> set[str]:
    """Most tags could be something else, so they count only where TensorRT's lines follow."""
    logging = [tag for tag in tags if re.match(_LOGGED, tag.string[tag.end() :])]
    services = {_name(tag) for tag in logging if tag.lastgroup in ("service", "unit")}
    rank_forms = {_form(tag) for tag in logging if tag.lastgroup == "rank"}
    ranks = {_name(t) for t in tags if t.lastgroup == "launcher" or _form(t) in rank_forms}
    return ranks | services


def _name(tag: re.Match[str]) -> str:
    return tag[tag.lastgroup or 0]


def _form(tag: re.Match[str]) -> str:
    return re.sub(r"\d+", "0", _name(tag))
