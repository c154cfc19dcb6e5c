import json

import model_cases as cases
import pytest
from markdown_it import MarkdownIt
from support import cli

from trt_triage.engines import Job
from trt_triage.shapes import profile_flags

FLAGS = profile_flags(cases.IMAGES)

pytestmark = pytest.mark.usefixtures("rtx")


def test_check_as_text(save):
    run = cli("check", save(cases.wildcard_channels()), *FLAGS)
    assert run.returncode == 1
    assert "/block/v/Reshape  <- culprit" in run.stdout
    assert cli("check", save(cases.crop()), "--shapes=x:1x3x32x32").returncode == 0


def test_markdown_draws_the_neighbourhood_and_names_stay_text(save):
    model = cases.uint8_image()
    model.graph.node[1].name = '"]\n```\n<img src=x> @someone'
    run = cli("check", save(model), "--format=markdown")
    tokens = MarkdownIt("commonmark").parse(run.stdout)
    graph = next(token.content for token in tokens if token.info == "mermaid")
    assert "n0 --> n1" in graph
    assert "<img" not in graph
    assert graph.count('"') == 2 * graph.count('["')
    assert "<img" not in MarkdownIt("commonmark").render(run.stdout)


def test_reduce_writes_once_and_changes_nothing_else(save, tmp_path):
    path, output = save(cases.crop()), tmp_path / "small.onnx"
    before = path.read_bytes()
    run = cli("reduce", path, "-o", output, "--shapes=x:1x3x8x8", "--format=json")
    assert run.returncode == 0
    assert json.loads(run.stdout)["trtexec_args"][1] == "--optShapes=r:1x8x4x4"
    for taken in (output, path):
        again = cli("reduce", path, "-o", taken)
        assert (again.returncode, "exists already" in again.stderr) == (2, True)
    assert path.read_bytes() == before


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_reduce_shows_the_idiom_that_it_cut_away(save, tmp_path, format):
    run = cli("reduce", save(cases.masked_sum()), "-o", tmp_path / "small.onnx", "--format", format)
    assert "x[mask]" in run.stdout
    assert "trtexec --onnx=" in run.stdout


@pytest.mark.parametrize("command", [["check"], ["reduce", "-o", "out.onnx"], ["--model"]])
def test_a_corrupt_model_is_one_line_and_status_2(tmp_path, command):
    (tmp_path / "m.onnx").write_bytes(cases.crop().SerializeToString()[:300])
    run = cli(*command, "m.onnx", stdin="[E] Failed to parse onnx file\n", cwd=tmp_path)
    assert (run.returncode, run.stdout) == (2, "")
    assert run.stderr.splitlines()[-1].endswith("is truncated or corrupt")
    assert not (tmp_path / "out.onnx").exists()


def broken_python(folder):
    python = folder / "python"
    python.write_text("#!/bin/sh\nexit 1\n")
    python.chmod(0o755)
    return python


def diagnosed(log, *arguments):
    return json.loads(cli("--format=json", "--model", *arguments, stdin=log).stdout)


def test_a_log_that_names_no_node_gets_one_from_the_model(save, rtx):
    path = save(cases.wildcard_channels())
    log = rtx.run(Job(path, cases.IMAGES)).log
    banner = f"&&&& RUNNING TensorRT.trtexec # trtexec --onnx=m.onnx {' '.join(FLAGS)}\n"
    for report in (diagnosed(banner + log, path), diagnosed(log, path, *FLAGS)):
        (diagnosis,) = report["diagnoses"]
        assert diagnosis["node"] == "/block/c/Conv"
        assert diagnosis["in_model"]["culprit"] == "/block/v/Reshape"
        assert diagnosis["confirmation"]["detail"].startswith("Your model")


def test_a_log_without_shapes_is_not_told_that_it_had_none(save):
    report = diagnosed("[TRT] [E] Something that no pattern knows\n", save(cases.crop()))
    assert [d["in_model"] for d in report["diagnoses"]] == [None]
    assert any("does not give its shapes" in note["title"] for note in report["notes"])


def test_the_blockers_that_a_log_never_reached_follow_its_own(save, rtx):
    path = save(cases.many_blockers())
    log = rtx.run(Job(path)).log
    assert sorted(d["op"] for d in diagnosed(log, path)["diagnoses"]) == ["Det", "Secret", "TopK"]
    unbuilt = diagnosed(log, path, "--no-confirm")["diagnoses"][0]
    assert unbuilt["in_model"]["origin"]["module"] == "block.d1"
    assert unbuilt["confirmation"]["engine"] is None


@pytest.mark.parametrize("format", ["text", "markdown", "json"])
@pytest.mark.parametrize("command", [["check"], ["reduce", "-oout.onnx"], ["fix", "-oout.onnx"]])
def test_an_engine_that_cannot_start_is_mentioned(save, tmp_path, command, format):
    path, python = save(cases.uint8_image()), broken_python(tmp_path)
    run = cli(*command, path, "--python", python, "--format", format, cwd=tmp_path)
    assert "cannot start" in " ".join(run.stdout.split())


def test_the_repair_command_names_the_model(save):
    path = save(cases.uint8_image())
    assert f"trt-triage fix {path} -o fixed.onnx" in cli("check", path).stdout


def test_shapes_for_another_file_are_not_a_diagnosis(save, rtx):
    path = save(cases.uint8_image())
    banner = "&&&& RUNNING TensorRT.trtexec # trtexec --onnx=m.onnx --shapes=other:1x8x8x3\n"
    report = diagnosed(banner + rtx.run(Job(path)).log, path)
    assert [d["pattern"] for d in report["diagnoses"]] == ["uint8-intermediate"]
    assert "The model has no input other" in [note["title"] for note in report["notes"]]


def test_a_log_with_its_model_says_once_that_the_engine_could_not_start(save, rtx, tmp_path):
    path = save(cases.uint8_image())
    report = diagnosed(rtx.run(Job(path)).log, path, "--python", broken_python(tmp_path))
    assert json.dumps(report).count("cannot start") == 1


def test_check_takes_the_markdown_options(save, tmp_path):
    model = cases.uint8_image()
    model.graph.node[1].name = "/home/quokka/cast"
    (tmp_path / "own.j2").write_text("{{ report.outcome }} at {{ report.diagnoses[0].in_model }}")
    arguments = ("check", save(model), "--format=markdown", "--template", tmp_path / "own.j2")
    redacted, whole = cli(*arguments).stdout, cli(*arguments, "--no-redact").stdout
    assert redacted.startswith("failed at")
    assert ("quokka" in redacted, "quokka" in whole) == (False, True)


def test_trtexecs_own_command_is_taken_as_it_is(save, tmp_path):
    flags = ["--fp16", "--saveEngine=m.plan", "--memPoolSize=workspace:1G", "--iterations=9"]
    model = f"--onnx={save(cases.crop())}"
    run = cli("check", model, "--shapes=x:1x3x32x32", *flags, cwd=tmp_path)
    assert run.returncode == 0
    assert not (tmp_path / "m.plan").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["m.onnx", "--trt-verison", "8.5"], "did you mean --trt-version?"),
        (["m.onnx", "--saveengine=m.plan"], "did you mean --saveEngine?"),
        (["m.onnx", "--memPoolSize=4096"], "write it as workspace:1024"),
        (["--fp16"], "give an ONNX file"),
    ],
)
def test_a_command_that_cannot_be_read_is_bad_usage(arguments, message):
    run = cli("check", *arguments)
    assert (run.returncode, message in run.stderr) == (2, True)


def test_several_models_and_releases_give_a_table_and_one_status(save, tmp_path):
    masked, crop = save(cases.masked_sum()), save(cases.uint8_image())
    releases = ["--trt-version", "8.4", "--trt-version", "10.3"]
    run = cli("check", masked, *releases, "--shapes=x:2x4")
    assert run.returncode == 1
    assert [line.split()[1:3] for line in run.stdout.splitlines()[3:5]] == [
        ["8.4", "blocked"],
        ["10.3", "no"],
    ]
    run = cli("check", tmp_path / "absent.onnx", crop, "--format=json")
    assert (run.returncode, json.loads(run.stdout)["source"]) == (2, str(crop))
    table = cli("check", masked, *releases, "--shapes=x:2x4", "--format=markdown").stdout
    assert table.count("\n| ") == 3
    assert str(tmp_path) not in table


def test_fix_takes_one_release(save):
    run = cli("fix", save(cases.crop()), "-o", "o.onnx", "--trt-version=8.5", "--trt-version=10")
    assert (run.returncode, "--trt-version once" in run.stderr) == (2, True)


@pytest.mark.parametrize("command", [[], ["doctor"], ["run", "true"]])
def test_a_second_release_is_never_dropped_in_silence(command):
    run = cli(*command[:1], "--trt-version=8.5", "--trt-version=10", *command[1:])
    assert (run.returncode, "--trt-version once" in run.stderr) == (2, True)


def test_a_logs_missing_operator_is_not_predicted_again(save):
    model = cases.parse(
        "g (float[2,4] x) => (float[2,4] y) { y = LayerNormalization(x, w) }", w=(4,)
    )
    log = "[E] [TRT] 3: getPluginCreator could not find plugin: LayerNormalization version: 1\n"
    (diagnosis,) = diagnosed(log, save(model), "--trt-version=8.5")["diagnoses"]
    assert diagnosis["fixes"][0]["command"].endswith("-o fixed.onnx --trt-version 8.5")


def test_reduce_goes_around_what_only_rtx_lacks(save, tmp_path):
    body = "n = NonZero(x)  d = Det(x)"
    path = save(cases.parse(f"g (float[3,2,2] x) => (int64[a,b] n, float[3] d) {{ {body} }}"))
    run = cli("reduce", path, "-o", tmp_path / "a.onnx", "--trt-version=10.3", "--format=json")
    assert json.loads(run.stdout)["operators"] == ["Det"]
    run = cli("reduce", save(cases.masked_sum()), "-o", tmp_path / "b.onnx")
    assert "TensorRT-RTX's alone" in run.stdout
