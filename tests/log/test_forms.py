"""Wherever a log is kept, it gives the clean log's diagnosis, and cites the user's own lines."""

import gzip
import io
import json
import random
import subprocess
import zipfile

import pytest
from fuzzing import examples
from log import forms
from log.forms import FORMS, PACKED
from support import CONV, CORPUS, diagnose, patterns

from trt_triage import InputError, triage
from trt_triage.log import archives, read_chunks
from trt_triage.render.markdown import render_markdown

PASSED = CORPUS["passed-int8-no-calibration"].text
ROOT_ERROR = "kernel weights has count 144"
ROOT_LINE = CONV[: CONV.index(ROOT_ERROR)].count("\n") + 1
ROUTINE = "[01/02/2027-09:00:00] [V] [TRT] Tactic: 0x0000000000000001 Time: 0.0123\n"
BUILDING = "[01/02/2027-09:44:01] [TRT] [I] Local timing cache in use.\n"
RANKS = {"mpirun", "srun", "torchrun", "compose", "journalctl", "no-tags", "containers-as-json"}


def answer(log):
    report = diagnose(log)
    return report.outcome, [(d.pattern, d.title, d.node, d.op) for d in report.diagnoses]


CLEAN = {name: answer(log.text) for name, log in CORPUS.items()}


def as_bytes(log):
    return log if isinstance(log, bytes) else log.encode()


@pytest.mark.parametrize("form", FORMS)
def test_the_diagnosis_and_its_title_survive(form):
    rng = random.Random(form)
    found = {name: answer(FORMS[form](log.text, rng)) for name, log in CORPUS.items()}
    assert {name: got for name, got in found.items() if got != CLEAN[name]} == {}


@pytest.mark.parametrize("form", sorted(FORMS.keys() - {"no-tags"}))
def test_in_the_middle_of_a_long_log_the_line_cited_is_that_of_grep(form):
    padding = ROUTINE * (600 if form in RANKS else 8000)
    log = as_bytes(FORMS[form](padding + CONV + padding, random.Random(form)))
    [found] = diagnose(log).diagnoses
    assert found.title == CLEAN["conv-weight-count"][1][0][1]
    if form not in PACKED:
        lines = log.decode("utf-16" if log.startswith(b"\xff") else "utf-8").split("\n")
        cited = lines[found.evidence[0].line - 1].replace("&nbsp;", " ")
        assert "/block.1/Conv:ker" in cited or "Error[3]" in cited


@pytest.mark.parametrize("form", FORMS)
def test_where_a_pipe_cuts_the_bytes_changes_nothing(form):
    rng = random.Random(form)
    for _ in range(3):
        log = as_bytes(FORMS[form](CONV, rng))
        cuts = sorted(rng.sample(range(len(log) // 3, len(log)), 60))
        pieces = (log[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
        assert diagnose(pieces) == diagnose(log)


@pytest.mark.parametrize("form", FORMS)
def test_a_damaged_file_gives_a_report_or_a_clear_refusal(form):
    rng, outcomes = random.Random(form), set()
    for _ in range(12):
        log = bytearray(as_bytes(FORMS[form](CONV, rng)))
        for _ in range(rng.choice([0, 1, 20])):
            log[rng.randrange(len(log))] = rng.choice(b'"\\{}[]<>,\n\0\xff')
        try:
            outcomes.add(diagnose(bytes(log[: rng.randrange(1, len(log) * 2)])).outcome)
        except InputError:
            outcomes.add("refused")
    assert outcomes <= {"failed", "inconclusive", "refused"}


@pytest.mark.parametrize("form", ["plain", "docker", "cloudwatch", "html-page"])
def test_a_last_line_that_is_cut_off_changes_nothing(form):
    rng = random.Random(form)
    for name, log in CORPUS.items():
        text = FORMS.get(form, lambda text, _: text)(log.text, rng)
        verdict = max(text.rfind(" FAILED Tensor"), text.rfind(" PASSED Tensor"))
        if verdict > 0:
            cut = text[: verdict + rng.choice([2, 5, 7, 12, 30, 50, 70])]
            assert answer(cut) == CLEAN[name], name


@pytest.mark.parametrize("form", sorted(RANKS))
def test_one_failure_on_every_rank_is_told_once(form):
    [found] = diagnose(FORMS[form](CONV, random.Random(form))).diagnoses
    assert found.repeats == (3 if form == "containers-as-json" else 8)


def test_a_container_that_passes_does_not_hide_one_that_failed():
    error = "[TRT] [E] 4: [a.cpp::f::1] Error Code 4: Internal Error (the weights are plaid)"
    built = "[TRT] [I] Engine generation completed in 8 seconds."
    records = [{"log": error, "container_name": "a"}, {"log": built, "container_name": "b"}]
    assert diagnose(forms.json_lines(records)).outcome == "failed"


@pytest.mark.parametrize(
    "bar",
    [
        " 45%|████▌     | 9/20 [00:12<00:15,  1.2it/s]",
        "Calibrating:  45%|####5     | 9/20 [00:12<00:15,  1.2it/s, loss=0.3] ",
        "   ━━━━━━━━━━╸━━━━━━━━━ 1.2/2.0 GB 10.1 MB/s eta 0:00:12",
        " 9/20 [=====>........] - ETA: 3s",
        "9/20 ━━━━━━━━━━ 3s 12ms/step",
        "Building engine... 45%",
        "Building engine...",
        "\x1b[2K[###-------] 30 % done",
    ],
)
@pytest.mark.parametrize(
    ("death", "pattern"),
    [
        ("Killed", "process-killed"),
        ("./build.sh: line 4:  2817 Killed                  python build.py", "process-killed"),
        ("Segmentation fault (core dumped)", "process-crashed"),
    ],
)
def test_a_death_that_is_glued_to_a_progress_bar(bar, death, pattern):
    assert patterns(f"{BUILDING}\r{bar}\r{bar}{death}\n") == [pattern]


@pytest.mark.parametrize("line", ["3/9 workers were Killed", "50% state=Terminated", "1/2 'Killed"])
def test_a_sentence_that_ends_in_such_a_word_is_no_death(line):
    assert patterns(f"{BUILDING}{line}\n") == []


def test_a_completed_process_gives_stdout_stderr_and_its_status():
    out, err = (
        [s for s in CONV.splitlines(True) if ("[I]" in s or "&&" in s) == o] for o in (1, 0)
    )
    process = subprocess.CompletedProcess(
        ["trtexec"], 1, *("".join(s).encode() for s in (out, err))
    )
    assert answer(repr(process)) == CLEAN["conv-weight-count"]
    built = b"[TRT] [I] Engine generation completed in 8 seconds.\n"
    assert patterns(repr(subprocess.CompletedProcess(["b"], -11, built, b""))) == [
        "process-crashed"
    ]


@pytest.mark.parametrize("quote", ["", "'", '"'])
def test_a_windows_path_holds_no_line_break(quote):
    line = rf"[E] plaid: {quote}C:\new models\net.onnx{quote}"
    assert diagnose(line).diagnoses[0].evidence[0].text == line[4:]


def test_json_that_is_no_collectors_is_read_as_text():
    state = {"terminated": {"exitCode": 137, "message": "x", "reason": "OOMKilled"}}
    pod = {"apiVersion": "v1", "status": {"containerStatuses": [{"state": state}]}}
    assert patterns(json.dumps(pod, indent=4)) == ["process-killed"]


def test_a_programs_own_records_and_tensorrts_plain_lines_are_both_read():
    record = json.dumps({"time": "2027-01-02T09:44:01Z", "level": "info", "msg": "starting"})
    [found] = diagnose(f"{record}\n{CONV}{record}\n").diagnoses
    assert (found.pattern, found.evidence[0].line) == ("conv-weight-count", ROOT_LINE + 1)
    [found] = diagnose(record.replace("info", "error")).diagnoses
    assert found.evidence[0].text == "starting"


def test_a_notebook_is_cited_by_cell():
    report = diagnose(forms.notebook(CONV, random.Random(0)))
    assert json.loads(report.model_dump_json())["diagnoses"][0]["evidence"][0]["cell"] == 3
    assert "cell 3, line " in render_markdown(report)


def test_a_notebooks_exception_is_read_without_the_source_around_it():
    frame = "Cell In[1], line 2\n      1 log('CUDA error: out of memory')\n----> 2 go()\n"
    error = {"ename": "Plaid", "evalue": "no", "traceback": [frame, "\x1b[31mPlaid\x1b[39m: no"]}
    cells = [{"cell_type": "code", "outputs": [error], "source": []}]
    [found] = diagnose(json.dumps({"cells": cells})).diagnoses
    assert (found.pattern, found.evidence[0].text, found.evidence[0].cell) == (None, "Plaid: no", 1)


def test_a_notebook_with_no_outputs_is_refused():
    with pytest.raises(InputError, match="no outputs"):
        diagnose(json.dumps({"cells": [{"cell_type": "code", "outputs": [], "source": [CONV]}]}))


def test_each_job_of_a_zip_is_read_once_and_cited_by_member():
    members = {"0_a.txt": CONV.rstrip(), "a/1_Build.txt": CONV, "1_b.txt": PASSED, "m.onnx": "\x08"}
    report = diagnose(forms.zipped(members))
    [found] = report.diagnoses
    assert (found.repeats, found.evidence[0].place) == (1, f"0_a.txt, line {ROOT_LINE}")
    assert report.notes[0].detail.endswith("encrypted: 1.")
    [found] = diagnose(forms.zipped({"a.log": PASSED.rstrip(), "b.log": CONV})).diagnoses
    assert found.evidence[0].place == f"b.log, line {ROOT_LINE}"


def test_a_members_folders_are_redacted():
    report = triage(forms.tarred({"home/alice/secret/b.log": CONV.encode()}), confirm=False)
    assert "alice" not in render_markdown(report)


def test_a_gzip_that_is_cut_short_is_read_as_far_as_it_goes():
    report = diagnose(gzip.compress((CONV + PASSED).encode())[:-100])
    assert report.diagnoses[0].pattern == "conv-weight-count"
    assert "cut short" in report.notes[0].detail


def nested(depth):
    return gzip.compress(nested(depth - 1)) if depth else CONV.encode()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (gzip.compress(ROUTINE.encode() * 20_000), "unpacks to more than"),
        (forms.zipped({f"{n}.log": ROUTINE * 2000 for n in range(9)}), "unpacks to more than"),
        (forms.zipped({f"{n}.log": "a" for n in range(11)}), "members"),
        (nested(4), "nested"),
        (forms.zipped({"m/data.pkl": "\x80", "m/version": "3\n"}), "PyTorch model"),
        (forms.zipped({"build.py": CONV}), "holds no log"),
        (forms.zipped({"a.log": CONV})[:-30], "damaged"),
        (gzip.compress(b"\x08\x08\x12" + bytes(99)), "ONNX"),
    ],
    ids=["gzip", "zip", "members", "nested", "pytorch", "no-log", "cut-zip", "model"],
)
def test_what_an_archive_is_refused_for(monkeypatch, data, words):
    monkeypatch.setattr(archives, "MAX_UNPACKED", 1 << 20)
    monkeypatch.setattr(archives, "MAX_MEMBERS", 10)
    with pytest.raises(InputError, match=words):
        diagnose(data)


def test_a_member_that_is_packed_without_a_bound_on_memory_is_not_read():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("a.log", CONV, zipfile.ZIP_BZIP2)
    with pytest.raises(InputError, match="holds no log"):
        diagnose(out.getvalue())


@pytest.mark.parametrize(
    ("path", "encoding"),
    [
        (r"C:\Users\张伟\模型\net.onnx", "gbk"),
        (r"C:\Users\José Luis\net.onnx", "cp1252"),
        (r"D:\a\мои новые модели\net.onnx", "cp1251"),
        ("/srv/modèles/net.onnx", "latin-1"),
        ("netté.onnx", "latin-1"),
    ],
)
def test_a_path_that_could_not_be_decoded_is_in_no_command(path, encoding):
    log = f"&&&& RUNNING TensorRT.trtexec [TensorRT v8601] # trtexec --onnx={path} --fp16\n"
    report = diagnose(log.encode(encoding))
    command = "trt-triage run -- trtexec --onnx=UNDECODED_PATH.onnx --fp16"
    assert report.diagnoses[0].fixes[0].command == command
    assert [(n.title, n.evidence[0].line) for n in report.notes] == [
        ("A path could not be decoded", 1)
    ]
    assert diagnose(log).notes == []


def test_no_plain_log_is_taken_for_another_format():
    logs = [*examples(), *(log.text for log in CORPUS.values()), "Hello, text\nit fails, again\n"]
    assert [log for log in logs if next(read_chunks(iter([log.encode()]))).numbers] == []
