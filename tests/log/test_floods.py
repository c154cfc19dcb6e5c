"""A line that repeats is counted in bulk, and nothing else is lost among its copies."""

import random

import pytest
from support import CONV, diagnose, patterns

from trt_triage.log import repeats

ERROR = "[TRT] [E] 1: [runner.cpp::execute::718] Error Code 1: Cuda Runtime (an illegal memory access was encountered)"  # noqa: E501
COUNT = 60_000


def flood(rng, line):
    return [
        line.format(ERROR, rng.randrange(10 ** rng.randrange(1, 5)), rng.getrandbits(64))
        for _ in range(COUNT)
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "line", ["{}", "[request {2:016x}] {0}", "[I] took {1} ms\n{0} after {1} ms"]
)
def test_every_repeat_is_counted_and_a_new_error_among_them_is_found(monkeypatch, line, newline):
    blanked, blank = [], repeats.blank

    def spy(*arguments):
        block, counts = blank(*arguments)
        blanked.extend(counts)
        return block, counts

    monkeypatch.setattr(repeats, "blank", spy)
    rng = random.Random(line)
    lines = flood(rng, line)
    other = "[E] Error[4]: (IShuffleLayer R: reshape changes volume. Reshaping [6] to [4].)"
    lines.insert(rng.randrange(COUNT * 3 // 4, COUNT - 2000), other)
    log = "".join(f"{line}\n" for line in lines).replace("\n", newline)
    first, second = diagnose(log).diagnoses
    assert (first.pattern, first.repeats) == ("cuda-illegal-memory-access", COUNT)
    assert second.evidence[0].line == log[: log.index(other)].count("\n") + 1
    assert sum(blanked) > COUNT / 3


def test_a_status_is_not_blanked_with_those_that_differ_only_in_it():
    steps = "step exited with code 000\n" * 100_000
    assert patterns(f"{steps}step exited with code 137\n{steps}") == ["process-killed"]


def test_a_report_after_a_flood_is_read_whole():
    log = "".join(f"{line}\n" for line in flood(random.Random(0), "{}"))
    assert diagnose(log + CONV + log).diagnoses[1].title == diagnose(CONV).diagnoses[0].title
