"""A log as people really save or paste it gives the same diagnosis as the clean one."""

import html
import json
import random
import re
import textwrap

import pytest
from support import CORPUS, diagnose


def each_line(change):
    return lambda text, rng: "".join(change(line, rng) + "\n" for line in text.splitlines())


def prefixed(prefix):
    return each_line(lambda line, _: prefix + line)


def stray_bytes(text, rng):
    data = bytearray(text.encode())
    for _ in range(20):
        data.insert(rng.randrange(1, len(data)), rng.choice(b"\xff\xc0\x80"))
    return bytes(data)


def typeset(text, _):
    text = re.sub(r'"([^"\n]*)"', r"“\1”", text).replace("->", "→")
    return text.replace(" --- ", " — ").replace("...", "…").replace("'", "’")


def joined(text, rng):
    return "".join(line + rng.choice([" ", "\n"]) for line in text.splitlines())


def wrapped_at_words(text, rng):
    options = {
        "width": rng.randrange(100, 160),
        "break_long_words": False,
        "break_on_hyphens": False,
    }
    return "\n".join(textwrap.fill(line, **options) for line in text.splitlines())


def wrapped_by_terminal(text, rng):
    width = rng.choice([80, 100, 120])
    return "".join(
        line[start : start + width] + "\n"
        for line in text.splitlines()
        for start in range(0, len(line), width)
    )


def interleaved(text, rng):
    """stdout is buffered and stderr is not, so routine lines land anywhere among the errors."""
    lines = text.splitlines()
    routine = [line for line in lines if "[I] " in line]
    others = [line for line in lines if "[I] " not in line]
    order = [routine] * len(routine) + [others] * len(others)
    rng.shuffle(order)
    return "\n".join(queue.pop(0) for queue in order)


SAVED = {
    "crlf": lambda text, _: text.replace("\n", "\r\n"),
    "lone-cr": lambda text, _: text.replace("\n", "\r"),
    "utf-16": lambda text, _: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text, _: ("\ufeff" + text).encode("utf-16-be"),
    "bom": lambda text, _: text.encode("utf-8-sig"),
    "stray-bytes": stray_bytes,
    "colour": each_line(lambda line, _: "\x1b[1;31m" + line.replace(" ", "\x1b[0m ", 4)),
    "progress": each_line(
        lambda line, rng: f" {rng.randrange(99)}%|██▌   | 3/9 [00:01<00:02]\r{line}"
    ),
    "compose": prefixed("trt-build-1  | "),
    "kubectl": prefixed("[pod/build-7d9f/main] 2027-01-02T09:44:01.123456789Z "),
    "journald": prefixed("Jan 02 09:44:01 buildhost trtexec[4242]: "),
    "actions": prefixed("2027-01-02T09:44:01.1234567Z "),
    "gh-run-view": prefixed("build\tRun trtexec\t2027-01-02T09:44:01.1234567Z "),
    "ros": prefixed("[detector_node-1] "),
    "quoted": prefixed("> > "),
    "indented": prefixed("    "),
    "fenced": lambda text, _: f"It fails:\n\n```\n{text}```\nAny idea?",
    "double-spaced": lambda text, _: text.replace("\n", "\n\n"),
    "docker-json": each_line(lambda line, _: json.dumps({"log": line + "\n", "stream": "stderr"})),
    "html": lambda text, _: html.escape(text),
    "typeset": typeset,
    "joined": joined,
    "one-line": lambda text, _: text.replace("\n", " "),
    "word-wrap": wrapped_at_words,
    "hard-wrap": wrapped_by_terminal,
    "interleaved": interleaved,
}


def answer(log):
    report = diagnose(log)
    return report.outcome, [(d.pattern, d.op) for d in report.diagnoses]


@pytest.mark.parametrize("form", SAVED)
def test_the_diagnosis_survives(form):
    rng = random.Random(form)
    changed = {
        name: found
        for name, log in CORPUS.items()
        for _ in range(2)
        if (found := answer(SAVED[form](log.text, rng))) != answer(log.text)
    }
    assert changed == {}


def test_a_log_cut_off_at_either_end_keeps_its_cause():
    rng = random.Random(0)
    for name, log in CORPUS.items():
        first = next(iter(diagnose(log.text).diagnoses), None)
        if first and first.pattern:
            lines = log.text.splitlines(keepends=True)
            keep = [n for n, line in enumerate(lines) if not re.search(r"\[I\] |&&&&", line)]
            keep += [evidence.line - 1 for evidence in first.evidence]
            head, tail = "".join(lines[: min(keep)]), "".join(lines[max(keep) + 1 :])
            middle = "".join(lines[min(keep) : max(keep) + 1])
            cut = head[rng.randint(0, len(head)) :] + middle + tail[: rng.randint(0, len(tail))]
            assert answer(cut)[1][0][0] == first.pattern, name
