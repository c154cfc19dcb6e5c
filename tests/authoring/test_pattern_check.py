"""Each check of `pattern check`, failing on a private pattern that is wrong in that one way."""

import json
import sys
from pathlib import Path

import pytest
from support import cli, patterns

from trt_triage import InputError
from trt_triage.authoring import checks
from trt_triage.authoring.review import review
from trt_triage.catalog import default_catalog
from trt_triage.confirm.recorded import Recording
from trt_triage.engines import embedded_engine
from trt_triage.engines.python import PythonEngine

# Format 1 as first released. Later releases must go on reading it, so never edit it to fit them.
GOOD = """format = 1
role = "cause"
title = "Widget {{ number }} is stuck"
cause = "It is ours."
near_misses = ["[E] widget 7 is fine"]
no_reproducer = "It is our plugin."

[[match]]
needle = "is stuck in the plugin"
regex = 'widget (?P<number>\\d+) is stuck in the plugin'
examples = ["[E] widget 7 is stuck in the plugin"]

[[fix]]
summary = "Use half precision"
versions = "<11"
flags = "--fp16"
sources = ["https://example.com/widgets"]
"""
REPRODUCER = '''
[[reproducer]]
model = """<ir_version: 8, opset_import: ["" : 13]>
g (float[3, 3] x) => (float[] y) { y = OPERATOR(x) }"""
'''


@pytest.fixture(scope="module")
def engine():
    with embedded_engine() as started:
        yield started


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "ours").mkdir()
    (tmp_path / "ours/widget-stuck.toml").write_text(GOOD)
    return tmp_path / "ours"


def problems(folder, text, engine=None):
    (folder / "widget-stuck.toml").write_text(text)
    return [(problem.line, problem.message) for problem in review([folder], (), engine).problems]


def test_a_good_private_pattern_passes_and_is_used(folder):
    assert cli("pattern", "check", folder).returncode == 0
    assert patterns("[E] widget 9 is stuck in the plugin", patterns=[folder]) == ["widget-stuck"]
    assert patterns("[E] widget 9 is stuck in the plugin") == [None]


def test_the_catalogue_is_never_stale(folder):
    log = "[E] widget 9 is wedged in the plugin"
    assert patterns(log, patterns=[folder]) == [None]
    (folder / "widget-stuck.toml").write_text(GOOD.replace("stuck in", "wedged in"))
    assert patterns(log, patterns=[folder]) == ["widget-stuck"]
    assert len(list(folder.parent.glob("cache/trt-triage/*"))) == 1


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ('role = "cause"', "role = cause", 2, "Invalid value"),
        ('role = "cause"', 'role = "reason"', 2, "role: Input should be"),
        ("format = 1", "format = 2", 1, "upgrade"),
        ("It is ours.", "TODO", 4, "unfinished draft"),
        ('versions = "<11"\n', "", 13, "--fp16 is not in TensorRT 11"),
        ('"<11"', '">=11,<8"', 15, "no version lies in this range"),
        ('["https://example.com/widgets"]', "[]", 13, "sources"),
        ('flags = "--fp16"\n', "", 13, "something to paste"),
        ('no_reproducer = "It is our plugin."', "", 1, "say why there is none"),
        (r"\d+) is", r"\d+ is", 10, "does not compile"),
        (
            r"widget (?P<number>\d+) is",
            r"widget (?P<number>(?:\d|\d\d)+)(?<!0) is",
            10,
            "run away",
        ),
        ("[E] widget 7 is stuck", "[E] widget x is stuck", 11, "not widget-stuck"),
        ("7 is fine", "8 is stuck in the plugin", 5, "near miss 0 matches"),
        ("{{ number }}", "{{ count }}", 3, "'count' is undefined"),
        ('"<11"', '">=10"', 13, "--fp16 is not in TensorRT 11.0"),
        ('flags = "--fp16"', 'code = "builder.build_engine(n, c)"', 13, "build_engine is not in"),
        ('flags = "--fp16"', 'code = "def ("', 13, "does not parse"),
        ('flags = "--fp16"', 'code = "x = np.zeros(1)"', 13, "uses np and does not import it"),
        ('flags = "--fp16"', 'upgrade = "11.0"', 13, "besides upgrading"),
        ("near_misses", 'explains = ["nothing"]\nnear_misses', 5, "no pattern is called nothing"),
    ],
)
def test_a_problem_is_found_on_its_line(folder, old, new, line, words):
    assert old in GOOD
    found = problems(folder, GOOD.replace(old, new))
    assert [at for at, message in found if words in message] == [line], found


def test_a_tie_with_another_pattern_is_a_clash(folder):
    (folder / "widget-twin.toml").write_text(GOOD)
    assert any("just as well" in message for _, message in problems(folder, GOOD))


def test_taking_over_another_patterns_example_and_corpus_log_is_a_clash(folder):
    greedy = '[[match]]\nneedle = "changes volume"\nregex = ".*changes volume.*"\n'
    greedy += 'examples = ["widget changes volume"]\n'
    text = GOOD.replace("{{ number }}", "x").replace("[[fix]]", f"{greedy}[[fix]]")
    found = " ".join(message for _, message in problems(folder, text))
    assert "clashes with reshape-volume" in found
    assert "patterns should be ['reshape-volume']" in found


def test_a_reproducer_must_fail_the_same_way(folder, engine):
    model = REPRODUCER.replace("OPERATOR", "{{ 'Abs' if fixed else 'Relu' }}")
    [(line, message)] = problems(folder, GOOD + model, engine)
    assert (line, "expected reproduced. Not reproduced" in message) == (19, True)


def test_a_control_must_build(folder, engine):
    found = problems(folder, GOOD + REPRODUCER.replace("OPERATOR", "Det"), engine)
    assert any("its control does not build" in message for _, message in found)
    assert any("its control is the failing model itself" in message for _, message in found)


def test_an_engine_that_cannot_start_is_a_clear_error(folder):
    absent = PythonEngine(Path(sys.executable), ["no_such_tensorrt"])
    with absent, pytest.raises(InputError, match="need an engine"):
        problems(folder, GOOD + REPRODUCER.replace("OPERATOR", "Det"), absent)


def test_a_range_must_agree_with_recorded_runs(monkeypatch):
    run = {"engine": "tensorrt", "device": "stand-in"}
    runs = [
        Recording(**run, version="8.6.1", fails=["shape-tensor-rank:Pad"], builds=[]),
        Recording(**run, version="8.2.1", fails=[], builds=["shape-tensor-rank:Pad"]),
    ]
    monkeypatch.setattr(checks, "recordings", lambda _: runs)
    assert [text for _, text in checks.check_recorded("shape-tensor-rank", default_catalog())] == [
        "a recorded run fails on 8.6.1, outside this range",
        "a recorded run builds on 8.2.1, inside this range",
    ]


def test_problems_give_file_line_and_status_1(folder):
    (folder / "widget-stuck.toml").write_text(GOOD.replace("It is ours.", "TODO"))
    run = cli("pattern", "check", folder)
    assert (run.returncode, run.stdout.split(": ")[0]) == (1, f"{folder}/widget-stuck.toml:4")


def test_a_broken_private_pattern_is_a_clear_error(folder):
    (folder / "widget-stuck.toml").write_text("role =")
    with pytest.raises(InputError, match=r"widget-stuck\.toml"):
        patterns("log", patterns=[folder])


def test_the_json_schema_describes_the_format():
    schema = json.loads(cli("pattern", "schema").stdout)
    assert schema["properties"]["format"]["const"] == 1
    assert "with" in schema["$defs"]["Matcher"]["properties"]
