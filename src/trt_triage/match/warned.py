"""Hold a failure that was logged only as a warning to the errors that follow it."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from trt_triage.catalog.pattern import Matcher
from trt_triage.match.hits import Hit, RunScan


class ErrorsAfterWarnings:
    def __init__(self, scan: RunScan, hits: Sequence[Hit]) -> None:
        self._scan, self._messages = scan, scan.log.messages
        self._hits_at: dict[int, list[Hit]] = {}
        for hit in hits:
            for position in hit.messages:
                self._hits_at.setdefault(position, []).append(hit)
        self._errors = [p for p in scan.run.span if p > scan.survived and self._could_be_root(p)]

    def next_after(self, warning: Hit) -> int | None:
        """TensorRT's next error that is neither harmless nor a closing line."""
        index = bisect_left(self._errors, warning.messages.stop)
        return self._errors[index] if index < len(self._errors) else None

    def bears_out(self, error: int, warning: Hit) -> bool:
        """The warning's pattern matches, expects or explains the error, or they name one layer."""
        pattern, text = warning.pattern, self._messages[error].text
        if any(hit.id in (warning.id, *pattern.explains) for hit in self._hits_at.get(error, ())):
            return True
        guards = warning.matcher.with_ if isinstance(warning.matcher, Matcher) else []
        # A guard that the warning's own line meets tells whose log this is, and no more.
        own = self._messages[warning.position]
        expected = [guard for guard in guards if guard not in f"TensorRT {own.prefix}{own.text}"]
        if any(
            words in text for words in (*expected, *(clue.needle for clue in pattern.all_clues))
        ):
            return True
        layer = re.escape(str(warning.captures.get("layer", "")))
        return bool(layer and re.search(rf"(?<![\w/]){layer}(?![\w/]|\.\w)", text))

    def _could_be_root(self, position: int) -> bool:
        message, report = self._messages[position], self._scan.report_at(position)
        if report and position >= report.start:
            own_error = position == report.description
        else:
            own_error = message.severity == "error" and message.from_tensorrt
        hits = self._hits_at.get(position, ())
        return own_error and (not hits or any(hit.pattern.is_failure for hit in hits))
