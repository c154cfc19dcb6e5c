"""What a verdict may claim. Stand-in engines appear only where an engine has to misbehave."""

import json

import pytest
from support import CONV, CORPUS, cli

from trt_triage import triage
from trt_triage.confirm.verdict import confirm
from trt_triage.engines import Engine, EngineInfo, EngineUnavailable, Run
from trt_triage.match import examine

SCALES = (
    "ERROR: a.cpp:1 In function importUpsample:\n[8] Assertion failed: scales_input.is_weights()"
)
HIDE_ENGINE = """import sys
class Absent:
    def find_spec(name, *_):
        if name == "tensorrt_rtx_bindings":
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
sys.meta_path.insert(0, Absent)
"""


class StandIn(Engine):
    info = EngineInfo("tensorrt", "8.5.3.1", "stand-in")

    def __init__(self, *runs):
        self.runs = list(runs)

    def run(self, job):
        if not self.runs:
            raise EngineUnavailable("none is installed")
        return self.runs.pop(0)

    def close(self):
        pass


def test_the_model_is_made_from_the_logs_own_numbers():
    log = (
        "[E] /fuse/Conv: count of 5400 weights in kernel, but kernel dimensions (5,3) with 12 "
        "input channels, 30 output channels and 3 groups were specified."
    )
    confirmation = triage(log).diagnoses[0].confirmation
    assert (confirmation.status, confirmation.device) == ("reproduced", "cpu")
    assert "/fuse/Conv:kernel weights has count 5400 but 1800" in confirmation.output


def test_a_lifted_limit_is_not_reproduced_and_verifies_nothing():
    [diagnosis] = triage(SCALES, trt_version="7.0").diagnoses
    assert diagnosis.confirmation.status == "not-reproduced"
    assert "not your 7.0" in diagnosis.confirmation.detail
    assert not any(fix.verified for fix in diagnosis.fixes)


def test_a_failure_with_no_model_says_why():
    confirmation = triage(CORPUS["no-driver"].text).diagnoses[0].confirmation
    assert (confirmation.status, bool(confirmation.detail)) == ("no-reproducer", True)


@pytest.mark.parametrize(
    ("runs", "status"),
    [
        ([], "not-run"),
        ([Run("crashed", "", "it crashed")], "inconclusive"),
        ([Run("timeout", "", "it hung")], "inconclusive"),
        ([Run("failed", SCALES)], "inconclusive"),
        ([Run("failed", "")], "inconclusive"),
        ([Run("failed", CONV), Run("failed", CONV)], "inconclusive"),
    ],
    ids=["absent", "crash", "hang", "other-error", "silent", "control-fails"],
)
def test_anything_short_of_both_runs_is_not_a_reproduction(runs, status):
    analysis = examine(CONV)
    assert confirm(analysis.findings[0], analysis, StandIn(*runs)).status == status


@pytest.mark.parametrize("status", ["timeout", "crashed", "unsupported"])
def test_a_control_with_no_result_has_not_failed(status):
    analysis, engine = examine(CONV), StandIn(Run("failed", CONV), Run(status, "", "the reason"))
    confirmation = confirm(analysis.findings[0], analysis, engine)
    assert (confirmation.status, confirmation.worked) == ("inconclusive", {})
    assert confirmation.detail.endswith("but its control gave no result: the reason.")


def test_a_model_that_takes_only_a_name_from_the_log_has_stock_values():
    log = (
        "In node 0 with name: /up and operator: Resize (importResize): UNSUPPORTED_NODE: Assertion "
        "failed: !axesInterlacingNeeded: Currently, `axes` attribute is supported with `scales` "
    )
    assert "with stock values fails" in triage(log).diagnoses[0].confirmation.detail


def test_huge_numbers_in_a_log_make_no_huge_model():
    big = 10**15
    log = (
        f"[E] c: count of {big * 9} weights in kernel, but kernel dimensions (3,3) with 4 "
        "input channels, 1 output channels and 1 groups were specified."
    )
    [diagnosis] = triage(log).diagnoses
    assert (diagnosis.pattern, diagnosis.confirmation.status) == (
        "conv-weight-count",
        "inconclusive",
    )


def test_a_hostile_name_stays_a_name_in_the_model_and_in_commands():
    assert (
        triage(CONV.replace("block.1", 'b"]y=Det{x}$')).diagnoses[0].confirmation.status
        == "reproduced"
    )
    log = CORPUS["passed-no-shapes"].text.replace("input: x,", "input: $(reboot),")
    assert "--minShapes='$(reboot):1x4' " in triage(log).notes[0].fixes[0].flags


def test_without_the_embedded_engine_the_diagnosis_stands_and_says_why_nothing_ran(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(HIDE_ENGINE)
    run = cli("--format=json", stdin=CONV, env={"PYTHONPATH": str(tmp_path), "PATH": ""})
    [diagnosis] = json.loads(run.stdout)["diagnoses"]
    assert (diagnosis["pattern"], run.returncode) == ("conv-weight-count", 1)
    assert diagnosis["confirmation"]["status"] == "not-run"
    assert "it is not installed" in diagnosis["confirmation"]["detail"]


def test_recorded_runs_are_quoted_and_never_passed_off_as_run_now():
    confirmation = triage(CORPUS["layernorm"].text, confirm=False).diagnoses[0].confirmation
    assert confirmation.recorded == ["builds on RTX 1.4, 1.5, 1.6, 1.7"]
    assert (confirmation.status, confirmation.engine) == ("not-run", None)
