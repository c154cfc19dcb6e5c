from trt_triage.render.terminal import Terminal
from trt_triage.render.text import stream_report
from trt_triage.report import Confirmation, Diagnosis, Fix, Note, Observed, Report

FIXES = [
    Fix(summary="Raise the limit", command="first", remedy="set-workspace", versions=">=8.4"),
    Fix(summary="Raise it in Python", code="second", remedy="set-workspace"),
    Fix(summary="Lower the batch", command="third"),
]


def diagnosis(title="It broke", **fields):
    confirmation = Confirmation(detail="Not run here.", recorded=["failed on 1.4"])
    stock = {"confirmation": confirmation, "fixes": FIXES, "missing": ["the model"]}
    return Diagnosis(pattern="some-id", title=title, cause="Why.", **(stock | fields))


def text(*diagnoses, brief, notes=(), settle=lambda _: None):
    report = Report(outcome="failed", diagnoses=list(diagnoses), notes=list(notes))
    return "".join(stream_report(report, Terminal(brief=brief), settle))


def test_the_short_answer_has_one_fix_and_says_what_it_left_out():
    warning = Note(pattern="w", title="Weights were clamped", harmless=False)
    assert text(diagnosis(), diagnosis("So did this"), brief=True, notes=[warning]) == (
        "error[some-id]: It broke\n\n"
        "Cause      Why.\n"
        "Fix        Raise the limit (TensorRT >=8.4)\n"
        "             first\n"
        "Else       Lower the batch\n"
        "             third\n"
        "Also       So did this\n"
        "2 more fixes, 1 other error in full, 1 warning with --all.\n"
    )


def test_the_whole_answer_leaves_nothing_out():
    whole = text(diagnosis(), diagnosis("So did this"), brief=False)
    for part in ("second", "third", "Untested", "Recorded", "Would help"):
        assert whole.count(part) == 2
    assert "--all" not in whole


def test_the_short_answer_confirms_only_what_it_shows():
    settled = []
    text(diagnosis(), diagnosis("So did this"), brief=True, settle=settled.append)
    assert settled == [0]


def test_releases_are_not_named_where_the_fix_is_known_to_apply():
    fix = FIXES[0].model_copy(update={"applies": True})
    assert "8.4" not in text(diagnosis(fixes=[fix]), brief=True)


def test_with_no_fix_the_short_answer_asks_for_more():
    assert "Would help the model." in text(diagnosis(fixes=[]), brief=True)


def test_what_the_machine_showed_stands_in_place_of_untested():
    seen = diagnosis(observed=Observed(status="confirmed", facts=["The file is empty."]))
    for brief in (True, False):
        shown = text(seen, brief=brief)
        assert "Confirmed  On this machine: The file is empty." in shown
        assert "Untested" not in shown


def test_the_command_that_looks_further_is_offered_until_it_has():
    command = "trt-triage run -- trtexec --onnx=a.onnx"
    seen = Observed(status="unknown", facts=["The driver is 550."])
    assert command in text(diagnosis(confirm_with=command), brief=True)
    assert command not in text(diagnosis(confirm_with=command, observed=seen), brief=True)
