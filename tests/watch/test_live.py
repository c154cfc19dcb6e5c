"""A log that is still being written, through real pipes that stay open."""

import json
import os
import random
import signal
import subprocess
import sys
import zlib
from contextlib import contextmanager

import pytest
from engine_helpers import linux_only, wait_for
from log import forms
from support import COMMAND, CONV, CORPUS

from trt_triage.catalog import default_catalog
from trt_triage.pipeline import Triager
from trt_triage.watch import live
from trt_triage.watch.progress import Progress, Tail

pytestmark = linux_only

# Written for these tests: TensorRT has no such message.
UNKNOWN = "[TRT] [E] 4: [a.cpp::f::1] Error Code 4: Internal Error (the weights are plaid)\n"
RESHAPE = "[E] Error[4]: (IShuffleLayer R: reshape changes volume. Reshaping [6] to [4].)\n"
BUILT = "[TRT] [I] Engine generation completed in 8 seconds.\n"
ROUTINE = "[TRT] [V] Tactic: 0x0000000000000001 Time: 0.0123\n"
RUNNING = "&&&& RUNNING TensorRT.trtexec [TensorRT v8601] # trtexec --onnx=m.onnx\n"
BAD_PLAN = "".join(s for s in CORPUS["truncated-engine"].text.splitlines(True) if "Error[" in s)
SILENCE = [b""] * 20


class Session:
    def __init__(self, process, output):
        self.process, self.output = process, output

    def send(self, data):
        self.process.stdin.write(data if isinstance(data, bytes) else data.encode())
        self.process.stdin.flush()

    def expect(self, words):
        wait_for(lambda: words in self.output.read_text())
        assert self.process.poll() is None

    def end(self, interrupt=False):
        if interrupt:
            os.killpg(self.process.pid, signal.SIGINT)
        else:
            self.process.stdin.close()
        return self.process.wait(60), self.output.read_text()


@pytest.fixture(params=["pipe", "run"])
def start(request, tmp_path):
    @contextmanager
    def session(*options, **streams):
        watched = ["run", "--log", tmp_path / "log", *options, "--", "cat"]
        command = [*COMMAND, *(watched if request.param == "run" else options)]
        with (tmp_path / "out").open("w") as out:
            streams = {"stdin": subprocess.PIPE, "stdout": out} | streams
            with subprocess.Popen(command, start_new_session=True, **streams) as process:
                try:
                    yield Session(process, tmp_path / "out")
                finally:
                    process.kill()

    return session


def test_a_failure_is_shown_and_confirmed_once_while_the_pipe_stays_open(start):
    with start() as session:
        session.send(CONV)
        session.expect("Reproduced on")
        session.send(CONV + RESHAPE)
        session.expect("error[reshape-volume]")
        status, said = session.end()
    assert (status, said.count("error["), said.count("Reproduced on")) == (1, 2, 2)
    assert "(line 91) stands, seen 2 times" in said


@pytest.mark.parametrize("format", ["text", "json"])
def test_ctrl_c_gives_the_report_for_what_was_read(start, tmp_path, format):
    with start("--no-confirm", "--format", format) as session:
        # A pipe holds 64 KiB, so this returns only once the failure has been read.
        session.send(RESHAPE + ROUTINE * 20_000)
        status, said = session.end(interrupt=True)
    assert (status, said.count("reshape-volume")) == (130, 1)
    assert format == "text" or json.loads(said)["outcome"] == "failed"


def test_a_run_that_goes_on_to_succeed_is_said_to(start):
    with start("--no-confirm") as session:
        session.send(UNKNOWN)
        session.expect("plaid")
        session.send(BUILT)
        session.expect("The run went on and succeeded")
        status, said = session.end()
    assert (status, said.count("went on and succeeded"), "The run passed" in said) == (0, 1, True)


def test_markdown_is_redacted_as_it_comes(start):
    with start("--no-confirm", "--format=markdown") as session:
        session.send(UNKNOWN.replace("the weights", "/home/alice/secret/m.onnx"))
        session.expect("plaid")
        assert "alice" not in session.end()[1]


def test_a_terminal_shows_that_a_silent_build_is_alive(start):
    screen, terminal = os.openpty()
    with start("--no-confirm", stderr=terminal) as session:
        os.close(terminal)
        session.send("[I] building\n")
        seen = b""
        while b"1 lines] [I] building" not in seen:
            seen += os.read(screen, 4096)
        assert session.end()[0] == 0
    os.close(screen)


def test_a_named_pipe_is_watched_too(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    command = [*COMMAND, "--no-confirm", tmp_path / "pipe"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    with process, (tmp_path / "pipe").open("w") as pipe:
        print(RESHAPE, file=pipe, flush=True)
        assert process.stdout.readline().startswith(b"error[reshape-volume]")


def test_a_reader_that_leaves_does_not_end_the_build(tmp_path):
    build = f"echo '{RESHAPE}'; sleep 1.5; touch {tmp_path}/built; exit 3"
    command = [*COMMAND, "run", "--no-confirm", "--log", tmp_path / "log", "--", "sh", "-c", build]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (process.returncode, (tmp_path / "built").exists()) == (3, True)


def test_what_python_prints_on_the_same_ctrl_c_is_no_failure(tmp_path):
    script = "import time; print('building', flush=True); time.sleep(60)"
    command = [*COMMAND, "run", "--log", tmp_path / "log", "--", sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        wait_for(lambda: (tmp_path / "log").exists() and (tmp_path / "log").read_text())
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.read().startswith(b"No failure found")


@pytest.fixture
def watch(monkeypatch):
    """Watch pieces that come a tick apart, on a made-up clock. Gives what was shown, and when."""

    def run(pieces):
        now, shown = 0.0, []
        monkeypatch.setattr(live, "monotonic", lambda: now)
        source = iter(pieces)

        def read(timeout):
            nonlocal now
            now += timeout
            piece = next(source, None)
            return piece.encode() if isinstance(piece, str) else piece

        def show(case):
            report = case.report
            shown.extend((now, d.pattern or d.title) for d in report.diagnoses)
            shown.extend([(now, report.headline)] if report.headline else [])

        triager = Triager(default_catalog(), confirming=False)
        watcher = live.Watcher(triager, show, live=True)
        log = watcher.follow(read, Progress(Tail(), always=False))
        during = list(shown)
        watcher.finish(triager.case_of(log))
        return during, [what for _, what in shown[len(during) :]]

    return run


def test_every_failure_in_the_corpus_is_shown_within_a_second_and_once(watch):
    rng = random.Random(0)
    for name, log in CORPUS.items():
        cuts = sorted(rng.sample(range(len(log.text)), 5))
        pieces = [log.text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        during, _ = watch([*pieces, *SILENCE, ROUTINE, *SILENCE])
        assert len(during) == len(log.expectation.patterns), name
        assert all(when < len(pieces) * live.TICK + 0.7 for when, _ in during), name


def open_gzip(text, _):
    packer = zlib.compressobj(wbits=31)
    return packer.compress(text.encode()) + packer.flush(zlib.Z_SYNC_FLUSH)


@pytest.mark.parametrize(
    "form",
    [forms.docker, forms.FORMS["compose"], forms.FORMS["repr-of-each-line"], open_gzip],
)
def test_a_stream_in_another_form_is_live_too(watch, form):
    during, _ = watch([form(CONV, random.Random(0)), *SILENCE])
    assert [what for _, what in during] == ["conv-weight-count"]


def test_a_failure_after_a_long_log_and_with_no_line_break_is_shown(watch):
    during, _ = watch([*[ROUTINE * 10_000] * 8, *SILENCE, RESHAPE.strip(), *SILENCE])
    assert [what for _, what in during] == ["reshape-volume"]


@pytest.mark.parametrize(
    "log",
    [
        RUNNING,
        RUNNING + UNKNOWN + "[W] [TRT] Some tactics do not have sufficient workspace memory\n",
        'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n',
        "Failed to find a cache\n",
        UNKNOWN[:60],
        f"{BAD_PLAN}[UID = 1]: Trying to create engine from model files\n",
    ],
    ids=["banner", "goes-on", "traceback", "no-level", "half-a-line", "rebuild"],
)
def test_what_is_not_yet_a_failure_is_not_announced(watch, log):
    assert watch([log, *SILENCE])[0] == []


def test_an_error_that_a_busy_build_goes_past_is_not_announced(watch, capsys):
    assert watch([UNKNOWN, *[ROUTINE] * 400, BUILT, *SILENCE])[0] == []
    assert capsys.readouterr().err.count("goes on after an error (line 1)") == 1


def test_a_server_that_is_never_quiet_has_its_recurring_error_shown(watch):
    during, after = watch([RESHAPE] * 200)
    assert [what for _, what in during] == ["reshape-volume"]
    assert after == ["The failure shown above (line 1) stands, seen 200 times."]


def test_a_failure_that_comes_back_is_said_to(watch):
    during, _ = watch([UNKNOWN, *SILENCE, BUILT, *SILENCE, UNKNOWN, *SILENCE])
    assert [what.split()[-1] for _, what in during] == ["knows", "it.", "back."]


def test_the_finished_log_corrects_what_was_shown_too_early(watch):
    first = CONV[: CONV.index("\n", CONV.index("has count 144")) + 1]
    during, after = watch([first, *SILENCE, CONV[len(first) :]])
    assert [what for _, what in during] == ["conv-weight-count"]
    assert after == ["Later lines say more of the failure shown above (line 91).", during[0][1]]
