"""Join the rows that a terminal, PowerShell or a mail program cut long lines into."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from trt_triage.log.lines import Line
from trt_triage.log.needles import Needles
from trt_triage.log.speakers import Lines, tag_of

MIN_WIDTH = 60
USUAL_WIDTHS = (80, 100, 120)

_OWN_LINE = re.compile(
    r"\[(?:\d\d?\] |\d\d/\d\d/|[EWFIV!]\] |TRT\] \[|TensorRT\] [A-Z]+:)|&&&& |.{0,80}?\d%\|"
    r'|[EWI]\d{4} \d\d:| {2,}File "|Traceback \(most|[\w.]+(?:Error|Exception): |\+?[-=*]{10}|##\['
)
_LABELLED = re.compile(r"[A-Za-z_]{4,}:(?: [A-Z\[\"]|$)|\s")
_ERROR_ID = re.compile(r"\s*\+ FullyQualifiedErrorId : NativeCommandError")
_PROGRAM = re.compile(r"\S+(?: \S+){0,3}? : ")
_EVIDENCE = 100
"""How many seams are looked at, to tell whether a log was wrapped."""
_DRESSING = 12
"""The most rows that Windows PowerShell adds to a program's first line on stderr."""


class _Seam(NamedTuple):
    """Two rows that can be one line."""

    row: str
    following: str


def unwrapped(rows: Lines, needles: Needles) -> Iterator[tuple[Line, str]]:
    rows, named = _without_dressing(rows)
    seams = {
        at: _Seam(row, following)
        for at, ((line, row), (later, following)) in enumerate(pairwise(rows))
        if len(row) >= MIN_WIDTH // 3 or row.endswith(" ")
        if later.number <= line.number + 1 and later.place[1:] == line.place[1:]
        if following.strip() and at + 1 not in named and not _OWN_LINE.match(following)
    }
    longest = max((len(text) for _, text in rows), default=0)
    by_word = _wrapped_at_words(seams, longest, bool(named), needles)
    joined = _cut_by_terminal(seams, longest, needles)
    # Wrapping at spaces leaves most rows short of the width, and cuts through no known string.
    glued = [_Seam(row, seams[at].following) for at, row in joined.items() if " " in row.strip()]
    if len(by_word.keys() - joined.keys()) >= max(len(joined) / 4, 1) or not joined:
        mid_word = _count_known([seam for seam in glued if seam.row[-1] != " "], needles)
        joined = joined if mid_word else by_word
    # A list, or a paste that was indented afterwards, has a margin on every row.
    margin = min(
        (len(s.following) - len(s.following.lstrip()) for at, s in seams.items() if at in joined),
        default=0,
    )
    at, margin = 0, margin * (margin > 1)
    while at < len(rows):
        first, parts = at, list[str]()
        while at in joined and not (tag_of(seams[at].row) and tag_of(seams[at].following)):
            parts.append(joined[at][margin * bool(parts) :])
            at += 1
        text, at = "".join([*parts, rows[at][1][margin * bool(parts) :]]), at + 1
        program = first in named and _PROGRAM.match(text)
        yield rows[first][0], text[program.end() :] if program else text


def _without_dressing(rows: Lines) -> tuple[Lines, set[int]]:
    """Windows PowerShell puts the program's name before that line, and its own script after it.

    Returns the other rows, and which of them start with the name.
    """
    kept: Lines = []
    named = set()
    for line, text in rows:
        if "NativeCommandError" not in text or not _ERROR_ID.match(text):
            kept.append((line, text))
            continue
        recent = range(max(len(kept) - _DRESSING, 0), len(kept))
        # The script's place, in the user's language, comes just before its line and the marks.
        first = next((at for at in recent if kept[at][1].lstrip().startswith("+ ")), len(kept))
        placed = first and re.search(r"\d \w+ ?: ?\d+\s*$", kept[first - 1][1])
        del kept[first - bool(placed) :]
        starts = (at for at in reversed(range(len(kept))[-20:]) if _PROGRAM.match(kept[at][1]))
        found = list(starts)
        likely = [at for at in found if re.match(r"[\w.:\\/-]+ : ", kept[at][1])]
        # One row of it stays, out of the way, since it tells which shell the user has.
        for at in (likely or found)[:1]:
            kept.insert(at, (kept[at][0], text))
            named.add(at + 1)
    return kept, named


def _cut_by_terminal(seams: dict[int, _Seam], longest: int, needles: Needles) -> dict[int, str]:
    """The rows that were cut at one width, mid-word, each as it should be joined to the next."""
    lengths = Counter(len(seam.row) for seam in seams.values())
    for width in dict.fromkeys([longest, *(length for length, _ in lengths.most_common(2))]):
        full = [seam for seam in seams.values() if len(seam.row) == width]
        # Wrapping at spaces leaves many rows just short of the width; a terminal leaves few.
        if width < MIN_WIDTH or len(full) <= sum(lengths[width - less] for less in range(2, 6)):
            continue
        # Windows' console adds a space to each full row, and tmux takes one off.
        ragged = any(width - 20 < len(row) < width and row[-1] == " " for row, _ in seams.values())
        padded = all(row.endswith(" ") for row, _ in full) and not ragged and width % 10 != 9
        padded = padded and (width % 10 == 0 or _variety(full) > 1)
        full = [_Seam(row[: width - padded], following) for row, following in full]
        spaced = [_Seam(f"{row} ", following) for row, following in full if row[-1] != " "]
        known = _count_known(full, needles)
        if known < _count_known(spaced, needles):
            continue
        bare = [seam for seam in full if not _LABELLED.match(seam.following)]
        likely = known or any(map(_looks_cut, full)) or (bare and width in USUAL_WIDTHS)
        if _variety(full) >= (4 if width < longest and not known else 1 if likely else 2):
            rows = ((at, _as_cut(seam, width, padded, needles)) for at, seam in seams.items())
            return {at: row for at, row in rows if row}
    return {}


def _as_cut(seam: _Seam, width: int, padded: bool, needles: Needles) -> str | None:
    row, short = seam.row.removesuffix(" " * padded), width - len(seam.row)
    # A tab, or a character that is wide or was dropped, makes a full row seem shorter.
    if short == 0 or (0 < short <= 8 and _count_known([_Seam(row, seam.following)], needles)):
        return row
    return f"{row} " if short == 1 and not _LABELLED.match(seam.following) else None


def _wrapped_at_words(
    seams: dict[int, _Seam], longest: int, powershell: bool, needles: Needles
) -> dict[int, str]:
    """A row goes on if the next one's first word would not have fitted on it.

    PowerShell wraps only stderr, and leaves the space at which it did.
    """
    seams = {at: seam for at, seam in seams.items() if not seam.following[0].isspace()}
    spaced = {at: s for at, s in seams.items() if s.row.endswith(" ") or " " not in s.row}
    bare = {at: seam for at, seam in seams.items() if not _LABELLED.match(seam.following)}
    widest = sorted({len(seam.row) for seam in spaced.values()})[-8:]
    options = [*((width, spaced) for width in reversed(widest)), (longest, bare)]
    options = [(width, candidates) for width, candidates in options if width >= MIN_WIDTH]
    best: dict[int, str] = {}
    for width, candidates in options:
        cut = {
            at: _Seam(
                row if len(row) == width and " " not in row else f"{row.rstrip()} ", following
            )
            for at, (row, following) in candidates.items()
            if len(row) <= width <= len(row) + len(following.split(None, 1)[0])
            if " " in row or len(row) == width
        }
        if len(cut) > len(best):
            found = list(cut.values())
            varied = _variety(found) >= (2 if any(map(_looks_cut, found)) else 3)
            if powershell or varied or _count_known(found, needles):
                best = {at: seam.row for at, seam in cut.items()}
    return best


def _count_known(seams: Sequence[_Seam], needles: Needles) -> int:
    """How many of them run through a string that some pattern looks for."""

    def is_known(seam: _Seam) -> bool:
        across = seam.row[-6:] + seam.following[:6]
        if len(set(across)) >= 8 and across in needles.text:
            return True
        row = seam.row.encode()
        hits = needles.scan(row + seam.following.encode())
        return any(
            min(len(needle[:cut].strip()), len(needle[cut:].strip())) >= 2
            for end, needle in hits
            if 0 < (cut := len(row) - end + len(needle)) < len(needle)
        )

    return sum(map(is_known, seams[:_EVIDENCE]))


def _looks_cut(seam: _Seam) -> bool:
    """The next row starts with no word, or closes a bracket."""
    if seam.following.strip() == ")":  # TensorRT itself breaks its line before this.
        return False
    return bool(re.match(r"[a-z]{1,2}[(_A-Z]|[,)\]]|\d+ [a-z]", seam.following)) or any(
        seam.row.count(left) > seam.row.count(right)
        and seam.following.count(left) < seam.following.count(right)
        for left, right in ("()", "[]")
    )


def _variety(seams: Sequence[_Seam]) -> int:
    """Repeats of one message, and rows of a table, are as long as each other but look alike."""

    def form(text: str) -> str:
        return re.sub(r"\d", "0", text)

    cut = (s for s in seams[:_EVIDENCE] if form(s.row[:8]) != form(s.following[:8]))
    return len(
        {form(row[-8:]) for row, _ in cut if row.rstrip()[-1:] not in "|+:" and len(set(row)) > 2}
    )
