"""Find the lines that kb/products/ gives a meaning: a product's mark, a phase, a file's name."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from trt_triage.log.messages import Message, Sign
from trt_triage.log.needles import Needles


class Wording(NamedTuple):
    """One line of a product's file."""

    product: str
    meaning: str
    needle: str
    regex: str | None
    frequent: bool
    """A log may repeat it so often that only some of its occurrences are read."""


class Vocabulary:
    def __init__(self, wordings: Iterable[Wording], compiled: Mapping[str, bytes]) -> None:
        self.wordings = list(wordings)
        self._by_needle: dict[str, list[Wording]] = {}
        for wording in self.wordings:
            self._by_needle.setdefault(wording.needle, []).append(wording)
        self.needles = Needles(self._by_needle, (), compiled)

    def stating(self, fact: str) -> set[str]:
        """The needles of the lines that give this fact."""
        return {w.needle for w in self.wordings if f"(?P<{fact}>" in (w.regex or "")}

    def mark(self, messages: Sequence[Message]) -> None:
        """Give each message its signs."""
        parts = [f"{message.prefix}{message.text}\n".encode() for message in messages]
        ends = list(accumulate(map(len, parts)))
        hits = self.needles.scan(b"".join(parts))
        for position, needle in dict.fromkeys((bisect_right(ends, end), n) for end, n in hits):
            message = messages[position]
            for wording in self._by_needle[needle]:
                message.signs += tuple(_signs(wording, message))


def _signs(wording: Wording, message: Message) -> Iterator[Sign]:
    product, meaning, needle, regex, _ = wording
    if regex is None:
        yield Sign(product, meaning, {}, needle in message.prefix)
        return
    prefix = "" if regex.startswith("^") else message.prefix
    for found in re.finditer(regex, prefix + message.text):
        facts = {name: value for name, value in found.groupdict().items() if value}
        yield Sign(product, meaning, facts, found.start() < len(prefix))
