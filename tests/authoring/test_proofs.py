"""A fix is verified only if that very text was run and worked. Each test breaks one condition."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import CONV, ROOT, cli

from trt_triage import InputError, triage
from trt_triage.authoring import proofs, tools
from trt_triage.authoring.review import review
from trt_triage.authoring.running import FixFailed, NotRun
from trt_triage.catalog import default_catalog
from trt_triage.confirm.saving import save
from trt_triage.engines import Run, embedded_engine

AXES = """While parsing node number 7 [ReduceSum -> "y"]:
In function reduceTensor:
[8] Assertion failed: inputAxes.is_weights() && "Axis input must be an initializer!\""""
SMALL_INPUT = "input-smaller-than-kernel"


@pytest.fixture(scope="module")
def engine():
    with embedded_engine() as started:
        yield started


@pytest.fixture
def edited(tmp_path, monkeypatch):
    """Put a changed copy of a built-in pattern in a private folder."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    # These tests are of one pattern's fixes, not of how it ranks among the others.
    monkeypatch.setattr("trt_triage.authoring.review._check_others", lambda *_: ())
    (tmp_path / "ours").mkdir()

    def edit(id, *changes):
        text = next(ROOT.glob(f"patterns/**/{id}.toml")).read_text(encoding="utf-8")
        for old, new in changes:
            text, count = re.subn(old, new, text)
            assert count
        (tmp_path / f"ours/{id}.toml").write_text(text, encoding="utf-8")
        return tmp_path / "ours"

    return edit


def problems(folder, engine, **options):
    return " ".join(p.message for p in review([folder], (), engine, **options).problems)


def verified(log, *folders):
    [diagnosis] = triage(log, patterns=folders).diagnoses
    assert diagnosis.confirmation.status == "reproduced"
    return {n: fix.verified_by for n, fix in enumerate(diagnosis.fixes, 1) if fix.verified}


def example(id):
    return default_catalog().pattern(id).examples[0]


def test_the_verified_fix_repairs_the_saved_model_and_folding_is_not_verified(tmp_path):
    assert verified(AXES) == {2: "script"}
    [diagnosis] = triage(AXES).diagnoses
    (tmp_path / "model.onnx").write_bytes((save(diagnosis, tmp_path) / "failing.onnx").read_bytes())
    subprocess.run([sys.executable, "-c", diagnosis.fixes[1].code], cwd=tmp_path, check=True)
    assert [cli("check", tmp_path / f).returncode for f in ("model.onnx", "fixed.onnx")] == [1, 0]


def test_an_earlier_run_is_called_earlier():
    said = " ".join(cli(stdin=CONV).stdout.split())
    assert "builds with the fix. The fix itself was run earlier, on a PyTorch export." in said


def test_a_proof_holds_for_other_sizes_and_names_but_not_for_another_construct():
    log = (
        "[E] /fuse/Conv: count of {} weights in kernel, but kernel dimensions ({}) with 12 "
        "input channels, 30 output channels and 3 groups were specified."
    )
    assert verified(log.format(5400, "5,3")) == {1: "export"}
    assert verified(log.format(5400, "5,3,1")) == {}


def test_a_fix_that_was_never_run_is_not_verified_and_the_verdict_names_only_the_control():
    log = example("topk-k-too-large")
    assert verified(log) == {}
    said = " ".join(cli(stdin=log).stdout.split())
    assert "and its control builds." in said
    assert "with fix" not in said


@pytest.mark.parametrize(
    "change",
    [
        (r"np\.array\(\[1\]", "np.array([9]"),
        (r"(?m)^detail = \"Use your own input", 'command = "rm model.onnx"\n\\g<0>'),
        (r"one_node\(operator, constant=\['axes'\]", r"\g<0>, type='float16'"),
        (r'(?s)fix = "store-axes"\n(.*)\[reproducer\.proof\].*', r"\1"),
    ],
    ids=["other-number", "second-part", "other-model", "no-proof"],
)
def test_any_change_to_what_was_proved_takes_verified_away(edited, change):
    assert verified(AXES, edited("axes-not-constant")) == {2: "script"}
    assert verified(AXES, edited("axes-not-constant", change)) == {}


def test_control_true_still_opens_and_verifies_nothing(edited, engine):
    old_style = [
        (r'(?s)fix = "store-axes"\n(.*)\[reproducer\.proof\].*', r"\1"),
        (r"\[\[fix\]\]", "[[fix]]\ncontrol = true"),
    ]
    folder = edited("axes-not-constant", *old_style)
    assert (verified(AXES, folder), problems(folder, engine)) == ({}, "")


def test_a_reproducer_names_exactly_one_fix(edited):
    twice = ('summary = "Fold the axes', 'id = "store-axes"\n\\g<0>')
    with pytest.raises(InputError, match=r"exactly one \[\[fix\]\]"):
        verified(AXES, edited("axes-not-constant", twice))


def test_printed_flags_make_the_control(edited):
    [diagnosis] = triage(example(SMALL_INPUT)).diagnoses
    [fix] = [fix for fix in diagnosis.fixes if fix.verified]
    failing, control = diagnosis.confirmation.reproducer, diagnosis.confirmation.control
    assert (fix.verified_by, control.model) == ("flags", failing.model)
    assert control.trtexec_args == [fix.flags]
    for flags in ("--shapes=input:1x3x2x2", "--shapes=input:1x3x224x224 --plugins=x.so"):
        own = f'flags = "{flags}"\nsources = ["run: a test"]'
        folder = edited(SMALL_INPUT, ('remedy = "build-at-export-size"', own))
        [diagnosis] = triage(example(SMALL_INPUT), patterns=[folder]).diagnoses
        assert diagnosis.confirmation.status == "inconclusive"
        assert not any(fix.verified for fix in diagnosis.fixes)


def test_a_command_is_really_run(edited, engine):
    pytest.importorskip("polygraphy")
    pytest.importorskip("onnx_graphsurgeon")
    on_an_input = [
        ('id = "store-axes"\n', ""),
        ('summary = "Fold the axes', r'id = "store-axes"\n\g<0>'),
    ]
    found = problems(edited("axes-not-constant", *on_an_input), engine)
    assert "the model that it writes does not build" in found


def test_our_own_fix_command_is_really_run(edited, engine):
    ours = ('remedy = "fold-constants"', 'remedy = "repair-model"')
    assert "it worked: add" in problems(edited("resize-axes-attribute", ours), engine)


def test_a_control_may_not_change_more_than_the_fix_does(edited, engine):
    more = (r"variable=\[\] if fixed else \['axes'\]", r"\g<0>, type='float16' if fixed else none")
    found = problems(edited("axes-not-constant", more), engine, run_python=True)
    assert "where the control has `input %0: float16" in found


def test_python_runs_only_when_allowed(edited, engine, tmp_path):
    mark = tmp_path / "ran"
    folder = edited(
        "axes-not-constant", ("import onnx\n", f'\\g<0>open("{mark.as_posix()}", "w")\n')
    )
    assert "runs only with --run-python" in problems(folder, engine)
    assert verified(AXES, folder) == {}
    assert not mark.exists()
    found = problems(folder, engine, run_python=True)
    assert mark.exists()
    digests = re.findall(r'it worked: add "(\w+)"', found)
    file = folder / "axes-not-constant.toml"
    file.write_text(re.sub(r"passed = .*", f"passed = {digests}", file.read_text()))
    assert (verified(AXES, folder), problems(folder, engine)) == ({2: "script"}, "")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ((r"h, w = x\.shape\[-2:\]\n", ""), "the export of `after` does not build"),
        ((r"x = x\.view\(n, \{", "x = 2 * x.view(n, {"), "gives other numbers"),
        ((r"x4x8", "x4x4"), "the export of `before` builds"),
    ],
)
def test_a_pytorch_edit_must_cure_the_export_and_keep_its_numbers(edited, engine, change, words):
    pytest.importorskip("torch")
    assert words in problems(edited("conv-weight-count", change), engine, run_python=True)


@pytest.mark.parametrize(
    "command",
    [
        "touch ran",
        "polygraphy run model.onnx",
        "polygraphy surgeon sanitize model.onnx -o out.onnx; touch ran",
        "polygraphy surgeon sanitize model.onnx -o out.onnx\ntouch ran",
        "polygraphy surgeon sanitize model.onnx -o ../out.onnx",
        "polygraphy surgeon sanitize ../model.onnx -o out.onnx",
        "polygraphy surgeon sanitize model.onnx --log-file=ran -o out.onnx",
        "trt-triage fix model.onnx -o out.onnx --python ./ran",
        "trt-triage fix model.onnx -o 'out.onnx",
    ],
)
def test_no_other_command_is_started(command, tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("it was started"))
    with pytest.raises(FixFailed):
        tools.run_command(command, tmp_path)


def test_a_command_that_times_out_has_not_failed(tmp_path, monkeypatch):
    monkeypatch.setattr(tools, "TIME_LIMIT", 0.001)
    with pytest.raises(NotRun):
        tools.run_command("trt-triage fix model.onnx -o out.onnx", tmp_path)


def test_a_repaired_model_whose_build_times_out_has_not_failed(edited, engine, monkeypatch):
    class Slow:
        def run(self, job):
            return Run("timeout", "", "it took too long")

    checker = proofs.ProofChecker
    monkeypatch.setattr(
        "trt_triage.authoring.review.ProofChecker", lambda _, *rest: checker(Slow(), *rest)
    )
    result = review([edited("axes-not-constant")], (), engine, run_python=True)
    assert (result.problems, result.proofs.worked) == ([], set())
    assert list(result.proofs.not_run) == ["the engine gave no result (it took too long)"]


def test_run_sh_has_lf_where_text_files_get_crlf(tmp_path, monkeypatch):
    def as_on_windows(path, text, encoding=None, newline=None):
        path.write_bytes(text.replace("\n", newline or "\r\n").encode())

    [diagnosis] = triage(CONV).diagnoses
    monkeypatch.setattr(Path, "write_text", as_on_windows)
    script = (save(diagnosis, tmp_path) / "run.sh").read_bytes()
    assert script.startswith(b"#!/bin/sh\n")
    assert b"\r" not in script
