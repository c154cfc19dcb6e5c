"""What a Markdown answer shows of a user's paths, and that our own text stays as it is."""

import random
import re
import shlex

import model_cases as cases
import onnx
import pytest
from support import CORPUS, cli, diagnose

from trt_triage.advise import write_report
from trt_triage.catalog import default_catalog
from trt_triage.match import examine
from trt_triage.render.markdown import render_markdown
from trt_triage.render.redact import redact, redact_text

FOLDERS = [
    *("/home/quokka/", "/data/home/quokka/", "/scratch/users/quokka/", "/home2/quokka/"),
    *("/gpfs/lab/quokka/", "/root/quokka/", "/usr/home/quokka/", "/dev/shm/quokka/", "/quokka/"),
    *("/usr/src/app/quokka/", "/usr/local/quokka/", "/mnt/c/Users/Jo Quokka/", "/home/Max/quokka/"),
    *("/Users/jo.quokka/My Big Quokka/", "/home/jo/My\\ Quokka/", "/home/jo/lr=0.1,quokka/"),
    *("/home/jo/quokka (copy)/", "/home/jo/2024-01-01_12:30:00/quokka/", "/home/józef/quokkä/"),
    *("/opt/nvidia/deepstream/deepstream/sources/quokka/", "/quokka/layer.1/", "//quokka/share/"),
    *("c:\\users\\quokka\\", "C:/Users/Jo Quokka/", "D:\\quokka\\", "C:\\\\Users\\\\quokka\\\\"),
    *("C:\\Users\\Jo van Quokka\\OneDrive - Quokka & Sons, Inc\\", "C:\\Users\\O'Quokka\\"),
    *(
        "\\\\wsl$\\Ubuntu\\home\\quokka\\",
        "\\\\quokka\\share\\",
        "\\\\?\\C:\\quokka\\",
        "E:/quokka\\a/",
    ),
    *("\\\\\\\\nas\\\\quokka\\\\", "C:\\Program Files (x86)\\Quokka\\", "%USERPROFILE%\\quokka\\"),
    *("file:///home/quokka/", "file:///C:/Users/Jo%20Quokka/", "\\/home\\/quokka\\/", "~quokka/"),
    *(
        "%2Fhome%2Fquokka%2F",
        "~/quokka/",
        "$HOME/quokka/",
        "./quokka/",
        "../../quokka/",
        "quokka/a/",
    ),
]
LIKE_ONNX_NAMES = {"/quokka/", "~quokka/", "/quokka/layer.1/", "quokka/a/"}
SETTINGS = [
    *("{}", "Could not open file {}", "open('{}') failed", 'File "{}", line 3', "[{}]", "({})"),
    *("--onnx={} --fp16", "path={}, mode=r", "{}: No such file or input/output", "from {}."),
    *("--loadInputs=x:{},y:b.bin", "`{}`", "-L{} -lm", "{}:12: error", "‘{}’", '\\"{}\\"'),
]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_path_keeps_only_its_file_and_the_text_around_it_stays(folder):
    for setting in SETTINGS:
        if not (setting.startswith("-L") and folder.startswith(("quokka", "file:"))):
            assert redact_text(setting.format(f"{folder}m.onnx")) == setting.format("m.onnx")


@pytest.mark.parametrize("folder", sorted(set(FOLDERS) - LIKE_ONNX_NAMES))
def test_a_folder_is_not_shown_either(folder):
    for path in (folder, folder.rstrip("/\\")):
        assert "quokk" not in redact_text(f"No such directory: '{path}'").lower()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("cd /scratch/john.doe && ls a/b", "cd YOUR_PATH && ls a/b"),
        ("in C:\\Users\\Jo Doe now", "in YOUR_PATH now"),
        ("/home/jo/bin/trtexec --onnx=My Models/m (1).onnx", "trtexec --onnx=m (1).onnx"),
        ("PATH=/home/jo/lib:/usr/lib:/home/jo/x", "PATH=YOUR_PATH:/usr/lib:YOUR_PATH"),
        ("/home/jo/v/lib/site-packages/tensorrt/a.py", "site-packages/tensorrt/a.py"),
        ("/home/jo/TensorRT-8.6.1.6/lib/libnvinfer.so.8", "TensorRT-8.6.1.6/lib/libnvinfer.so.8"),
        ("/home/jo/env/bin/polygraphy run --trt", "polygraphy run --trt"),
        ("s3://bucket/jo/m.onnx", "s3://HOST/m.onnx"),
        ("b'/home/jo/m.onnx\\nError'", "b'm.onnx\\nError'"),
        ("'/home/jo is not m.onnx'", "'YOUR_PATH'"),
        ("/a/Conv reads /home/jo/m.onnx", "/a/Conv reads m.onnx"),
    ],
)
def test_what_is_shown(text, shown):
    assert redact_text(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        *("/block.1/Conv", "/model.22/Concat_3_output_0", "/data/Conv", "/root/conv/Conv_1"),
        *("{ForeignNode[/a/Conv.../b/Add]}", "PWN(/a/Sigmoid, /a/Mul)", "/encoder/layer.0/atten"),
        *("/head/TRTBatchedNMS", "/a/Conv has 2 input/output", "model/dense/MatMul:0", "/Reshape"),
        *("/usr/lib/x86_64-linux-gnu/libnvinfer.so.8", "/usr/src/tensorrt/bin/trtexec"),
        *("/usr/local/cuda-12.2/lib64/stubs", "/dev/nvidia0", "/etc/nv_tegra_release", "./trtexec"),
        "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v12.2\\bin\\cudart64_12.dll",
        "/opt/nvidia/deepstream/deepstream/samples/models/Primary_Detector/a.engine",
        *("runtime/api/executionContext.cpp::setInputShape::2049", "nvcr.io/nvidia/tensorrt:24.01"),
        *("[01/02/2027-09:44:13] 3 MiB/s", "y = x/self.h + 1/np.log(2)", "'one\\ntwo\\nthree'"),
        "https://github.com/NVIDIA/TensorRT/blob/main/demo/a.py",
    ],
)
def test_system_paths_and_onnx_names_stay(text):
    assert redact_text(text) == text


def reports(change):
    catalog = default_catalog()
    for entry in catalog.entries():
        for matcher in catalog.pattern(entry.id).match:
            if log := change(matcher.examples[0]):
                yield entry.id, write_report(examine(log, catalog))


def test_no_pattern_passes_a_folder_on():
    rng = random.Random(0)
    file = re.compile(r"(?<![^\s='\"(])(?:\.?/|[\w/.-]*/)?([\w.-]+\.(?:onnx|engine|plan|so|py))\b")

    def moved(log):
        folder = rng.choice([folder for folder in FOLDERS if "/opt/" not in folder])
        return file.search(log) and file.sub(lambda found: folder + found[1], log)

    shown = [(id, render_markdown(report)) for id, report in reports(moved)]
    assert len(shown) > 100
    assert [(id, m[0]) for id, text in shown if (m := re.search(r"(?i).*quokk.*", text))] == []


def test_no_pattern_loses_its_own_text():
    def advice(report):
        parts = (*report.diagnoses, *report.notes)
        return [(d.title, getattr(d, "cause", None) or d.detail, d.fixes) for d in parts]

    for id, report in reports(lambda log: redact_text(log) == log and log):
        assert advice(redact(report)) == advice(report), id


def test_a_user_called_nvidia_changes_nothing_of_ours():
    report = diagnose(CORPUS["stdout-only"].text.replace("--onnx=", "--onnx=/home/nvidia/"))
    fix = report.diagnoses[0].fixes[0]
    fix.command = fix.wording = "docker run -v /my/models:/work/in nvcr.io/nvidia/tensorrt"
    reply = render_markdown(report)
    assert fix.command in reply
    assert "/home/nvidia" not in reply


@pytest.mark.parametrize("folder", ["/Users/Jo van Doe/", "C:\\Users\\O'Doe (2)\\My Models\\"])
def test_a_corrected_command_can_still_be_pasted(folder):
    log = (
        f"&&&& RUNNING TensorRT.trtexec [TensorRT v8503] # {folder}trtexec "
        f"--onnx={folder}my net.onnx --shapes=x:1x8 --saveEngine={folder}m.plan\n"
        "[E] Static model does not take explicit shapes since the shape of inference tensors\n"
    )
    command = redact(diagnose(log)).diagnoses[0].fixes[0].command
    assert shlex.split(command) == ["trtexec", "--onnx=my net.onnx", "--saveEngine=m.plan"]


@pytest.mark.parametrize("command", ["check", "reduce", "fix", "logs"])
def test_every_command_leaves_folders_out(tmp_path, command):
    folder = tmp_path / "Jo Quokka"
    folder.mkdir()
    model = cases.uint8_image()
    for node in model.graph.node:
        node.doc_string = 'File "quokka/net.py", line 3, in forward\n  x = x.permute(0, 3, 1, 2)'
    onnx.save(model, folder / "model")
    (folder / "a").write_text("[E] [TRT] Something new in /srv/quokka/m.onnx\n")
    arguments = {
        "check": ["check", "Jo Quokka/model"],
        "logs": ["Jo Quokka/a", folder / "a"],
    }.get(command, [command, "Jo Quokka/model", "-o", folder / "out"])
    reply = cli(*arguments, "--format=markdown", cwd=tmp_path).stdout
    assert reply.startswith("##")
    assert "quokka" not in reply.lower()
