"""Part the lines of processes that wrote to one log, by the tag that a launcher puts on each."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from trt_triage.log.lines import Line

Lines = list[tuple[Line, str]]

_DIGITS = b"0123456789"
_OUTCOME = r"(?i)&&&& |succe|completed in|built in|deserialized in"
_TAG_REACH = 300
_HOST = r"(?:\[[\w.-]+:\d+\])?"
_JOURNAL_TIME = (
    r"(?:\w{3} +\d{1,2} [\d:.]{8,15}|(?:\w{3} )?\d{4}-\d\d-\d\d[T ][\d:.+-]{8,21}(?: [A-Z]{3,5})?"
    r"|\[ ?[\d.]{8,16}\]|\d{10}\.\d{6})"
)
"""In each of journalctl's short forms."""
_TAG = re.compile(
    # Open MPI and Horovod; torchrun's --tee.
    rf".{{0,160}}\[(?P<launcher>(?:[\w.-]{{1,80}}@)?[\d,]{{1,20}}\](?={_HOST}<std\w+>:)|default\d+\](?=:))"
    rf"{_HOST}(?:<std\w+>)?: ?"
    r"|(?:\d{4}-\S+Z )?(?:"
    # srun --label, MPICH's -prepend-rank and a role of torchrun's; TensorRT's codes look the same.
    r"(?P<rank>\d{1,5}:(?= |$)|\[\d{1,5}\](?= |$)|\[[a-z_]+\d+\]:) ?"
    # docker compose, kubectl, journald, docker build, Ray and pdsh.
    r"|(?P<service>[\w.-]{1,80} \||\[pod/[^\]]{1,200}\]|#\d+(?= \d)|\(\w+ pid=\d+[^()]{0,40}\)"
    r"|[a-z][\w.-]{0,60}\d:(?= ))"
    rf"|{_JOURNAL_TIME} (?P<unit>[\w.-]+ [^\s:]+\[\d+\]): ?)"
)
_LOGGED = (
    r" ?(?:\d{4}-\S+Z |[\d.]+ )?"
    r"(?:&&&& |\[\d\d/\d\d/\d{4}-|\[[EWIV]\] |\[TRT\]|\[TensorRT(?:-LLM)?\](?!\[ERROR)"
    r"|[EWI]\d{4} [\d:.]+ +\d+ \w+\.cc|(?:ERROR|WARNING): \[TRT\])"
)


class Stream(NamedTuple):
    speaker: str
    """Empty for the lines that nobody is named for."""
    lines: Lines
    interleaved: bool
    """Others' lines lay between these."""


def by_speaker(lines: Iterable[tuple[Line, str]]) -> list[Stream]:
    """Each process's lines, without a rank's tag."""
    jobs: dict[str, Lines] = {}
    for line, text in lines:
        jobs.setdefault(line.place.job, []).append((line, text))
    return [
        stream._replace(speaker=job * (len(jobs) > 1) + stream.speaker)
        for job, shared in jobs.items()
        for stream in _processes(shared)
    ]


def _processes(lines: Lines) -> list[Stream]:
    tagged = [(line, text, _TAG.match(text)) for line, text in lines]
    speakers = _speakers([tag for _, _, tag in tagged if tag], len(lines))
    named = _named_streams(lines)
    found = []
    for line, text, tag in tagged:
        speaker = _name(tag) if tag and _name(tag) in speakers else ""
        if tag and (tag.lastgroup == "unit" or (speaker and tag.lastgroup != "service")):
            text = text[tag.end() :]
        found.append((line.place.stream * (line.place.stream in named) + speaker, line, text))
    count = len({speaker for speaker, _, _ in found} - {""})
    if count <= 1:
        own = [(line, text) for _, line, text in found]
        tidied = _one_copy(list(_uninterrupted(found)) if count else own)
        return [Stream("", tidied, interleaved=tidied != own)]
    streams: dict[str, Lines] = {}
    for speaker, line, text in found:
        streams.setdefault(speaker, []).append((line, text))
    return [Stream(speaker, own, bool(speaker)) for speaker, own in streams.items()]


def _uninterrupted(lines: list[tuple[str, Line, str]]) -> Iterator[tuple[Line, str]]:
    """Beside the one process that uses TensorRT, others' lines wait until its message is over."""
    waiting: Lines = []
    previous = ""
    for speaker, line, text in lines:
        if not speaker and (line.place.stream or text.partition(" ")[2].startswith("| ")):
            waiting.append((line, text))
            continue
        if not speaker or (re.search(_LOGGED, text) and not previous.endswith(":")):
            yield from waiting
            waiting = []
        yield line, (previous := text)
    yield from waiting


def _one_copy(lines: Lines) -> Lines:
    """With no tags, ranks that all print the same lines are read as one, that many times over."""
    keys = [text if "xit" in text else text.encode().translate(None, _DIGITS) for _, text in lines]
    counts = Counter(keys)
    ranks = Counter(counts.values()).most_common(1)[0][0] if lines else 1
    if ranks == 1 or any(line.repeats > 1 for line, _ in lines):
        return lines
    odd = [text for key, (_, text) in zip(keys, lines, strict=True) if counts[key] % ranks]
    shared = [key for key in keys if counts[key] == ranks]
    in_turn = len(set(shared[: len(shared) // ranks])) == len(shared) // ranks
    # A rank that alone passed, or alone did not, must not be lost among the others.
    if in_turn or len(odd) > len(lines) / 4 or re.search(_OUTCOME, "\n".join(odd)):
        return lines
    kept, seen = [], Counter[str | bytes]()
    for key, (line, text) in zip(keys, lines, strict=True):
        if counts[key] % ranks:
            kept.append((line, text))
        elif seen[key] % ranks == 0:
            kept.append((replace(line, repeats=ranks), text))
        seen[key] += 1
    return kept


def _named_streams(lines: Lines) -> set[str]:
    """Of the streams that records name, those with TensorRT's lines; or all, if none has any."""
    named = [(line.place.stream, text) for line, text in lines if line.place.stream]
    logging = {stream for stream, text in named if re.search(_LOGGED, text)}
    return logging or {stream for stream, _ in named}


def tag_of(text: str) -> str:
    """What may name the line's process, if anything does."""
    tag = _TAG.match(" ".join(text[:_TAG_REACH].split()))
    return _name(tag) if tag else ""


def _speakers(tags: list[re.Match[str]], lines: int) -> set[str]:
    """Most tags could be something else. They count where TensorRT's lines follow, or where
    several of one form start most lines.
    """
    logging = [tag for tag in tags if re.match(_LOGGED, tag.string[tag.end() :])]
    forms = Counter(map(_form, tags))
    if not logging:
        common = {form for form, count in forms.items() if count > max(lines / 2, 3)}
        logging = [tag for tag in tags if _form(tag) in common]
    services = {_name(tag) for tag in logging if tag.lastgroup in ("service", "unit")}
    rank_forms = {_form(tag) for tag in logging if tag.lastgroup == "rank"}
    ranks = {_name(t) for t in tags if t.lastgroup == "launcher" or _form(t) in rank_forms}
    return ranks | services


def _name(tag: re.Match[str]) -> str:
    return tag[tag.lastgroup or 0]


def _form(tag: re.Match[str]) -> str:
    return re.sub(r"\d+", "0", _name(tag))
