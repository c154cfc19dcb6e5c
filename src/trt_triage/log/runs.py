"""Part a log into runs by trtexec's banners. A log that has none is one run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from trt_triage.log.messages import Message

_BANNER = re.compile(r"&&&& (RUNNING|PASSED|FAILED)")
_OWN_SUCCESS = ("Engine generation completed in", "Engine built in", "Engine deserialized in")
_REPORTED_SUCCESS = re.compile(
    r"export success|serialize cuda engine to file.{1,300} successfully|Load new model:.{1,300} suc"
    r"|engine (?:\w+ )?(?:successfully (?:saved|built)|(?:saved|built|created) successfully)",
    re.IGNORECASE,
)
_EMPTY_ENGINE = "Created engine with size: 0 MiB"
_REBUILD = "Trying to create engine from model files"
NEEDLES = (_REBUILD, *_OWN_SUCCESS, _EMPTY_ENGINE, "export success", "successfully")


@dataclass
class Run:
    span: range
    """Which messages it holds."""
    verdict: Literal["passed", "failed", "unfinished"] | None = None


def read_runs(messages: Sequence[Message]) -> list[Run]:
    runs = []
    start, started = 0, False
    for position, message in enumerate(messages):
        if not (banner := _BANNER.match(message.text)):
            continue
        if banner[1] == "RUNNING":
            runs.append(Run(range(start, position), "unfinished" if started else None))
            start, started = position, True
        else:
            verdict: Literal["passed", "failed"] = "passed" if banner[1] == "PASSED" else "failed"
            runs.append(Run(range(start, position + 1), verdict))
            start, started = position + 1, False
    runs.append(Run(range(start, len(messages)), "unfinished" if started else None))
    return _join_late_stderr([run for run in runs if run.span])


def _join_late_stderr(runs: list[Run]) -> list[Run]:
    """Captured apart, stderr lands before or after the stdout of the one run it belongs to."""
    framed = [run for run in runs if run.verdict]
    if len(framed) == 1 and framed[0].verdict == "failed":
        return [Run(range(runs[-1].span.stop), "failed")]
    return runs


def without_empty_builds(messages: Sequence[Message]) -> list[Message]:
    """Some releases of trtexec say `Engine built in` even when the builder returned nothing."""
    return [
        message
        for before, message in zip([None, *messages], messages, strict=False)
        if not (before and before.text == _EMPTY_ENGINE and engine_completed(message))
    ]


def engine_completed(message: Message) -> bool:
    """TensorRT itself says that it built or loaded an engine."""
    return message.text.startswith(_OWN_SUCCESS)


def reports_success(message: Message) -> bool:
    """Anyone says so. Some programs do that even after a failure."""
    text = message.text
    claimed = text.startswith("&&&& PASSED") or ("suc" in text and _REPORTED_SUCCESS.search(text))
    return engine_completed(message) or bool(claimed)


def starts_rebuild(message: Message) -> bool:
    """DeepStream falls back to the model when it cannot load an engine."""
    return _REBUILD in message.text
