"""Mutate every pattern's examples. For a longer run than the test: fuzzing.py SECONDS."""

import random
import re
import sys
import time

from trt_triage import InputError
from trt_triage.catalog import default_catalog
from trt_triage.pipeline import Triager
from trt_triage.render.markdown import render_markdown
from trt_triage.render.terminal import Terminal
from trt_triage.render.text import stream_report

NUMBERS = ["0", "-1", "1", "7", "65536", "2147483648", "9" * 18, "9" * 5000, "1e999", "٣", ""]
WORDS = ["\x1b[2J", '"', "'", "`", "{{7*7}}", "$(x)", "(", ")", "[", "]", "\\", "é", "x" * 5000]


def examples():
    catalog = default_catalog()
    matchers = (m for entry in catalog.entries() for m in catalog.pattern(entry.id).match)
    return [example for matcher in matchers for example in matcher.examples]


def mutate(text, seeds, rng):
    def number(found):
        return rng.choice(NUMBERS) if rng.random() < 0.3 else found[0]

    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = rng.choice(
            [
                re.sub(r"\d+", number, text),
                re.sub(r"\d+", number, text),
                text[:at] + rng.choice(WORDS) + text[at:],
                text[:at] + "\n" + text[at:],
                text[:at] + rng.choice(seeds),
                f"{text}\n{rng.choice(seeds)}",
                f"[I] TensorRT version: {rng.randrange(14)}.{rng.randrange(20)}.1\n{text}",
            ]
        )
    return text


def exercise(triager, text):
    """Raises for anything but a report, or a clear refusal of the input."""
    try:
        case = triager.diagnose(text)
    except InputError:
        return
    report = triager.finish(case)
    printed = "".join(stream_report(report, Terminal())) + render_markdown(report)
    assert "\x1b" not in printed
    assert len(report.model_dump_json()) < 1_000_000


if __name__ == "__main__":
    seeds, rng, end = examples(), random.Random(), time.monotonic() + float(sys.argv[1])
    count = 0
    with Triager(default_catalog()) as triager:
        while time.monotonic() < end:
            log, start, count = mutate(rng.choice(seeds), seeds, rng), time.monotonic(), count + 1
            try:
                exercise(triager, log)
                assert time.monotonic() - start < 5, "slow"
            except Exception as error:
                print(repr(error)[:200], repr(re.sub(r"(.)\1{99,}", r"\1<many>", log)))
    print(count, "logs")
