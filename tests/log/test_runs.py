"""Logs that hold several runs, one after another or side by side."""

import random

import pytest
from support import CONV, CORPUS, cli, diagnose, patterns

LAYERNORM = CORPUS["layernorm"].text
GOOD = CORPUS["passed-int8-no-calibration"].text
CONV_DIES = CONV[: CONV.rindex("&&&& FAILED")]
BUILT = "[TRT] [I] Engine generation completed in 8 seconds.\n"
# Written for these tests: TensorRT has no such message.
UNKNOWN = "[TRT] [E] 4: [a.cpp::f::1] Error Code 4: Internal Error (the weights are plaid)\n"
ROUTINE = "[01/02/2027-09:00:00] [V] [TRT] Tactic: 0x0000000000000001 Time: 0.0123\n" * 5000

TAGS = {
    "open-mpi": "[1,{}]<stdout>:",
    "open-mpi-5": "[prterun-box-42@1,{}]<stderr>: ",
    "horovod": "[{}]<stdout>:",
    "mpich": "[{}] ",
    "srun": " {}: ",
    "torchrun": "[default{}]:",
    "torchrun-role": "[rank{}]:",
    "in-ci": "2027-01-02T09:44:01.1234567Z [1,{}]<stdout>:",
    "compose": "build-{}  | ",
    "kubectl": "[pod/build-{}/main] ",
    "journald": "Jan 02 09:44:01 box trtexec[424{}]: ",
    "pdsh": "gpu0{}: ",
    "ray": "(Builder pid=424{}) ",
}


def as_release(log, banner, version):
    return log.replace("v8503", banner).replace("8.5.3", version)


def trtexec(flags, body="", verdict="PASSED", version="v100300"):
    banner = f"TensorRT.trtexec [TensorRT {version}] # trtexec {flags}\n"
    return f"&&&& RUNNING {banner}{body}" + (f"&&&& {verdict} {banner}" if verdict else "")


def side_by_side(tag, logs, rng):
    queues = [[tag.format(n) + line for line in log.splitlines()] for n, log in enumerate(logs)]
    order = [queue for queue in queues for _ in queue]
    rng.shuffle(order)
    return "".join(queue.pop(0) + "\n" for queue in order)


def titles(log):
    return [note.title for note in diagnose(log).notes]


@pytest.mark.parametrize("form", TAGS)
@pytest.mark.parametrize("failing", [CONV, CONV_DIES, LAYERNORM], ids=["fails", "dies", "parser"])
def test_a_rank_that_fails_is_diagnosed_as_if_it_were_alone(form, failing):
    rng, alone = random.Random(form), diagnose(failing)
    for ranks in ([failing, GOOD], [GOOD, GOOD, failing], [failing]):
        log = side_by_side(TAGS[form], ranks, rng)
        report = diagnose(log)
        [found] = report.diagnoses
        assert (found.title, report.environment) == (alone.diagnoses[0].title, alone.environment)
        assert found.evidence[0].text in log.splitlines()[found.evidence[0].line - 1]
        assert ("Another process in this log passed" in titles(log)) == (len(ranks) > 1)


@pytest.mark.parametrize("form", TAGS)
def test_a_rank_that_dies_is_not_saved_by_one_that_goes_on(form):
    rng = random.Random(form)
    silent = GOOD[: GOOD.index("Start parsing")]
    assert diagnose(side_by_side(TAGS[form], [silent, GOOD], rng)).outcome == "failed"
    assert diagnose(side_by_side(TAGS[form], [GOOD, GOOD], rng)).outcome == "succeeded"
    python = TAGS[form].format(0) + UNKNOWN + TAGS[form].format(1) + BUILT
    assert "plaid" in diagnose(python).diagnoses[0].evidence[0].text


@pytest.mark.parametrize("seed", range(20))
def test_ranks_with_no_tags(seed):
    rng = random.Random(seed)
    same = GOOD.replace(GOOD.splitlines()[0].partition("#")[2], " trtexec --onnx=m.onnx")
    twin = CONV_DIES.replace(CONV.splitlines()[0].partition("#")[2], " trtexec --onnx=m.onnx")
    for ranks in ([GOOD, CONV], [GOOD, CONV_DIES], [same, twin, same]):
        assert patterns(side_by_side("", ranks, rng))[0] == "conv-weight-count"
    assert diagnose(side_by_side("", [GOOD, same, same], rng)).outcome == "succeeded"


@pytest.mark.parametrize(
    "log",
    [
        UNKNOWN + BUILT + "srun: error: gpu01: task 0: Exited with exit code 1\n",
        UNKNOWN + "srun: error: gpu01: task 0: Exited with exit code 1\n" + BUILT,
        "[rank0]: Traceback (most recent call last):\n[rank0]: KeyError: 'plaid'\n" + BUILT,
        f"[1,0]<stdout>:{UNKNOWN}[1,1]<stdout>:{BUILT}"
        "mpirun noticed that process rank 0 exited on signal 11 (Segmentation fault).\n",
    ],
)
def test_the_error_of_a_dead_rank_is_the_root(log):
    [found] = diagnose(log).diagnoses
    assert "plaid" in found.evidence[0].text


def test_tensorrts_own_numbers_are_not_ranks():
    log = "4: [a.cpp::f::1] Error Code 4: Internal Error (plaid)\n0: 640x640 1 person\n" + BUILT
    assert diagnose(log).outcome == "succeeded"


@pytest.mark.parametrize("gap", ["", ROUTINE], ids=["short", "long"])
def test_each_run_is_judged_by_its_own_release_flags_and_shapes(gap):
    newer = as_release(CONV, "v100300", "10.3.0")
    for logs in ([newer, LAYERNORM], [LAYERNORM, newer]):
        report = diagnose(gap + gap.join(logs) + gap)
        for found, alone in zip(report.diagnoses, map(diagnose, logs), strict=True):
            expected = alone.diagnoses[0]
            assert (found.title, found.cause) == (expected.title, expected.cause)
            assert found.fixes == expected.fixes
            assert (found.environment or report.environment) == alone.environment
        assert report.diagnoses[0].environment is None


def test_each_diagnosis_is_confirmed_and_shown_with_its_own_release():
    said = cli("--all", stdin=as_release(CONV, "v100300", "10.3.0") + LAYERNORM).stdout
    first, second = (" ".join(part.split()) for part in said.split("error[")[1:])
    assert ("not your 10.3.0" in first, "TensorRT 10.3.0, trtexec" in first) == (True, True)
    assert ("not your 8.5.3" in second, "TensorRT 8.5.3, trtexec" in second) == (True, True)


def test_one_failure_is_told_once_for_each_release():
    assert len(diagnose(LAYERNORM * 2).diagnoses) == 1
    report = diagnose(LAYERNORM + as_release(LAYERNORM, "v8201", "8.2.1"))
    assert [d.environment and d.environment.tensorrt for d in report.diagnoses] == [None, "8.2.1"]


def test_a_warning_of_one_run_does_not_explain_the_failure_of_another():
    [found] = diagnose(CORPUS["passed-no-shapes"].text + CONV).diagnoses
    assert found.cause == diagnose(CONV).diagnoses[0].cause


def test_programs_other_than_trtexec_keep_their_releases_too():
    error = "[8] No importer registered for op: LayerNormalization\n"
    log = f"TensorRT version: 10.3.0\n{BUILT}TensorRT version: 8.5.3\n{error}"
    assert diagnose(log).environment.tensorrt == "8.5.3"
    report = diagnose(f"TensorRT version: 10.3.0\n{UNKNOWN}{LAYERNORM}")
    assert (report.environment.tensorrt, report.environment.command) == ("10.3.0", [])
    assert report.diagnoses[1].environment.tensorrt == "8.5.3"


def test_a_program_after_trtexec_has_its_machine_and_not_its_flags():
    environment = diagnose(GOOD + UNKNOWN).environment
    assert (environment.tensorrt, environment.compute_capability) == ("8.5.3", "9.0")
    assert (environment.command, environment.front_end) == ([], "Python API")


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        (trtexec("--onnx=m", UNKNOWN, "FAILED"), trtexec("--onnx=m --fp16"), "in `--fp16`."),
        (trtexec("--onnx=m", UNKNOWN, "FAILED", "v8503"), trtexec("--onnx=m"), "release (10.3.0)"),
        (trtexec("--onnx=m", "Killed\n", None), trtexec("--onnx=m"), "the same flags"),
        (UNKNOWN + "##[error]Process completed with exit code 1.\n", BUILT, "does not show"),
    ],
)
def test_a_later_run_that_passed_is_mentioned(first, second, words):
    report = diagnose(first + second)
    [note] = report.notes
    assert (report.outcome, note.title) == ("failed", "A later run passed")
    assert words in note.detail
    assert note.evidence[0].line == (first + second).count("\n")
    assert titles(second + first) == []


def test_a_run_with_no_verdict_is_told_beside_another_that_failed():
    report = diagnose(trtexec("--onnx=other.onnx", verdict=None) + CONV)
    assert [d.pattern for d in report.diagnoses] == ["conv-weight-count", None]
    assert report.diagnoses[1].environment.command == ["trtexec", "--onnx=other.onnx"]


def test_no_verdict_is_lost_among_thousands_of_runs():
    many = "".join(trtexec(f"--onnx={'m' * 300}{number}") for number in range(2000))
    assert diagnose(many).outcome == "succeeded"
    report = diagnose(many + trtexec("--onnx=bad", verdict="FAILED") + many)
    assert report.environment.command == ["trtexec", "--onnx=bad"]


BAD_PLAN = "".join(
    line for line in CORPUS["onnx-as-engine"].text.splitlines(keepends=True) if "Error[" in line
)
SKIPPED = "[I] Skipped inference phase since --skipInference is added.\n"
LOADED = "[I] Engine deserialized in 0.02 sec.\n"
NOT_LOADED = "trtexec said PASSED, but the plan did not load"


@pytest.mark.parametrize(
    ("flag", "version"), [("skipInference", "v100300"), ("buildOnly", "v8503")]
)
def test_a_plan_that_did_not_load_is_a_failure_though_trtexec_passes(flag, version):
    def run(flags, body):
        return trtexec(f"{flags} --{flag}", body + SKIPPED, version=version)

    for log in (
        run("--loadEngine=m", BAD_PLAN),
        run("--loadEngine=m", "") + BAD_PLAN,
        run("--onnx=m", "[I] Engine built in 3 sec.\n" + BAD_PLAN),
    ):
        assert patterns(log) == patterns(BAD_PLAN) != [None]
        assert NOT_LOADED in titles(log)
    [found] = diagnose(run("--loadEngine=m", "")).diagnoses
    assert found.title.startswith("The plan did not load")


@pytest.mark.parametrize(
    ("flags", "body"),
    [
        ("--loadEngine=m", LOADED),
        ("--loadEngine=m", LOADED + UNKNOWN),
        ("--loadEngine=m --safe", ""),
        ("--onnx=m", UNKNOWN + "[I] Engine built in 3 sec.\n" + LOADED),
        ("--onnx=m --runtimePlatform=WindowsAMD64", "[I] Engine built in 3 sec.\n"),
    ],
)
def test_a_sound_run_without_inference_passes(flags, body):
    assert diagnose(trtexec(f"{flags} --skipInference", body + SKIPPED)).outcome == "succeeded"
