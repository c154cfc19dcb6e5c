"""Time trt-triage on logs, each figure beside its yardstick in the same run.

    python benchmarks/logs.py [--verbose-log FILE[.gz]] [--polygraphy /ABSOLUTE/PATH] [--forms]

Run it with the Python of an ordinary install (not an editable one) that also has polygraphy,
onnx-graphsurgeon and ONNX Runtime.
It needs ripgrep, and 2.4 GB of temporary space.
"""

import argparse
import gzip
import os
import random
import shlex
import shutil
import statistics
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

CORPUS = sorted((Path(__file__).parents[1] / "corpus").rglob("*.log"))
TESTS = Path(__file__).resolve().parents[1] / "tests/log"
USUAL = next(path for path in CORPUS if path.stem == "conv-weight-count")
BIN = Path(sys.executable).parent
PYTHON, TRIAGE = shlex.quote(sys.executable), shlex.quote(str(BIN / "trt-triage"))
QUICK = f"{TRIAGE} --no-confirm"

# These run in children, since a child's peak memory starts from that of its parent.
NEEDLES = """
from trt_triage.catalog import default_catalog
open("needles", "w", encoding="utf-8").write("\\n".join(default_catalog().needles))
"""
ONE_NODE = """
import onnx
text = '<ir_version: 8, opset_import: ["" : 13]> g (float[4] x) => (float[4] y) { y = Relu(x) }'
onnx.save(onnx.parser.parse_model(text), "one.onnx")
text = text.replace("y = Relu(x)", "c = Constant<value_float = 1e-10>() m = Max(x, c) y = Log(m)")
onnx.save(onnx.parser.parse_model(text), "log.onnx")
open("missing.log", "w").write("ImportError: libnvinfer.so.8: cannot open shared object file\\n")
"""
VERBOSE_BUILD = """
import onnx, tensorrt_rtx_bindings as trt
nodes = " ".join(f"t{n + 1} = Softmax(t{n})" for n in range(200))
text = f'<ir_version: 8, opset_import: ["" : 13]> g (float[4] t0) => (float[4] t200) {{ {nodes} }}'
logger = trt.Logger(trt.Logger.VERBOSE)
builder = trt.Builder(logger)
network = builder.create_network(0)
parser = trt.OnnxParser(network, logger)
parser.parse(onnx.parser.parse_model(text).SerializeToString())
builder.build_serialized_network(network, builder.create_builder_config())
"""
# Each file is about `size` bytes, or unpacks to that.
FORM = """
import pathlib, random, sys
sys.path.insert(0, sys.argv[1])
from forms import FORMS, PACKED
if len(sys.argv) == 2:
    sys.exit(print(*FORMS))
name, size, usual = sys.argv[2], int(sys.argv[3]), pathlib.Path(sys.argv[4]).read_text()
verbose = pathlib.Path("verbose.log").read_text(errors="replace")
def kept(length):
    text = (verbose * (length // len(verbose) + 1))[:length].rpartition("\\n")[0] + "\\n"
    made = FORMS[name](text + usual, random.Random(0))
    return made if isinstance(made, bytes) else made.encode()
growth = 1 if name in PACKED else len(kept(10**6)) / 10**6
pathlib.Path(f"form-{size}").write_bytes(kept(int(size / growth)))
"""
FLOOD = (
    "E0102 09:{minute:02}:{second:02}.{micro:06} 1 logging.cc:43] [request {id:016x}] 1:"
    " [runner.cpp::execute::718] Error Code 1: Cuda Runtime"
    " (an illegal memory access was encountered)\n"
)
CALL = """
import pathlib, sys, time
from trt_triage import triage
log, confirm = pathlib.Path(sys.argv[1]), sys.argv[2] == "True"
triage(log, confirm=confirm)
start = time.perf_counter()
triage(log, confirm=confirm)
print(time.perf_counter() - start)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s"


def once(command: str) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, shell=True, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"failed: {command}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def measure(*commands: str, runs: int) -> list[Cost]:
    """Medians. The commands take turns, so that a slow moment hits them alike."""
    rounds = [[once(command) for command in commands] for _ in range(runs + 1)][1:]
    return [
        Cost(statistics.median(c.seconds for c in costs), max(c.megabytes for c in costs))
        for costs in zip(*rounds, strict=True)
    ]


def python(code: str, *arguments: object) -> bytes:
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def repeat(name: str, data: bytes, size: int) -> None:
    """About `size` bytes of `data`, and a failure at the end."""
    with Path(name).open("wb") as file:
        file.writelines(data for _ in range(size // len(data)))
        file.write(USUAL.read_bytes())


def prepare(verbose: bytes) -> None:
    python(NEEDLES + ONE_NODE)
    Path("empty.py").write_text("import typer\ntyper.run(lambda: None)\n")
    repeat("1gb.log", verbose, 10**9)
    repeat("100mb.log", verbose, 10**8)
    repeat("one-line.log", verbose.replace(b"\n", b" "), 10**8)
    repeat("500mb.log", verbose, 5 * 10**8)
    rng = random.Random(0)
    flood = "".join(
        FLOOD.format(minute=n // 600, second=n // 10 % 60, micro=n * 27, id=rng.getrandbits(64))
        for n in range(36_000)
    )
    repeat("flood.log", flood.encode(), 5 * 10**8)
    for count in (10**5, 10**6):
        names = ("".join(rng.choices(string.ascii_lowercase, k=8)) for _ in range(count))
        error = "[E] Error[4]: (IShuffleLayer {}: reshape changes volume. Reshaping [6] to [4].)\n"
        with Path(f"errors-{count}.log").open("w") as file:
            file.writelines(map(error.format, names))
    Path("fleet").mkdir()
    for number in range(1000):
        shutil.copy(CORPUS[number % len(CORPUS)], f"fleet/{number}.log")


def lint_with(polygraphy: Path) -> str:
    """The command, tried once: a failure would be quick."""
    command = f"{shlex.quote(str(polygraphy))} check lint one.onnx"
    subprocess.run(command, shell=True, check=True, capture_output=True)
    return command


def report(other_polygraphy: Path | None) -> None:
    usual, ripgrep = shlex.quote(str(USUAL)), "rg -c -F -f needles"
    lint = lint_with(BIN / "polygraphy")
    pairs = [
        ("1 GB from a file", f"{QUICK} 1gb.log", f"{ripgrep} 1gb.log", 0.4, 7),
        ("1 GB through a pipe", f"cat 1gb.log | {QUICK}", f"cat 1gb.log | {ripgrep}", 1, 7),
        ("A usual log, not confirmed", f"{QUICK} {usual}", f"{PYTHON} empty.py", 1.3, 31),
        ("A usual log, confirmed", f"{TRIAGE} {usual}", lint, 1, 15),
        ("1,000 logs, not confirmed", f"{QUICK} fleet/*", f"{QUICK} {usual}", 20, 3),
        ("1,000 logs, confirmed", f"{TRIAGE} fleet/*", f"{TRIAGE} {usual}", 20, 3),
        (
            "1,000 logs, confirmed, as JSON",
            f"{TRIAGE} --format json fleet/*",
            f"{TRIAGE} {usual}",
            20,
            3,
        ),
        (
            "One error for 500 MB, beside a quiet log",
            f"{QUICK} flood.log",
            f"{QUICK} 500mb.log",
            3,
            5,
        ),
        ("1 GB beside 100 MB", f"{QUICK} 1gb.log", f"{QUICK} 100mb.log", 10, 3),
        (
            "A million errors beside 100,000",
            f"{QUICK} errors-1000000.log",
            f"{QUICK} errors-100000.log",
            10,
            3,
        ),
    ]
    if other_polygraphy:
        lint = lint_with(other_polygraphy)
        pairs.insert(
            4, ("The same, beside the other Polygraphy", f"{TRIAGE} {usual}", lint, 0.4, 15)
        )
    print("| Work | Time | Beside | Ratio | Target | Peak memory |\n|---|--:|--:|--:|---|--:|")
    for name, ours, theirs, target, runs in pairs:
        mine, other = measure(ours, theirs, runs=runs)
        ratio = mine.seconds / other.seconds
        verdict = f"{target}: {'met' if ratio <= target else 'missed'}"
        print(f"| {name} | {mine} | {other} | {ratio:.2f} | {verdict} | {mine.megabytes:.0f} MB |")

    print("\n| Work | Time |\n|---|--:|")
    singles = {
        "A usual log through a pipe, confirmed": f"cat {usual} | {TRIAGE}",
        "A usual log as Markdown, confirmed": f"{TRIAGE} --format markdown {usual}",
        "One line of 100 MB": f"{QUICK} one-line.log",
        "`search`, two words": f"{TRIAGE} search reshape volume",
        "`search`, a whole log": f'{TRIAGE} search -- "$(cat {usual})"',
        "A missing library": f"{TRIAGE} missing.log",
        "The same with probes, `--here`": f"{TRIAGE} --here --python {PYTHON} missing.log",
        "`check`, three nodes": f"{TRIAGE} check log.onnx",
        "The same with `--fp16`": f"{TRIAGE} check log.onnx --fp16",
        "`pattern check`, every pattern": f"{TRIAGE} pattern check",
    }
    for name, command in singles.items():
        print(f"| {name} | {measure(command, runs=1 if 'pattern' in name else 5)[0]} |")
    for name, log, confirm in (
        ("usual log", USUAL, False),
        ("usual log, confirmed", USUAL, True),
        ("1 GB", "1gb.log", False),
    ):
        print(f"| A second `triage()` call, {name} | {float(python(CALL, log, confirm)):.3f} s |")
    for name, command in (("a pipe", QUICK), ("`run`", f"{TRIAGE} run --no-confirm -- cat")):
        delay = statistics.median(live_delay(command) for _ in range(5))
        print(f"| From a failure to its report, in {name} that stays open | {delay:.3f} s |")


def live_delay(command: str) -> float:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, shell=True, **pipes) as process:
        process.stdin.write(Path("verbose.log").read_bytes())
        process.stdin.flush()
        time.sleep(1)
        process.stdin.write(USUAL.read_bytes())
        process.stdin.flush()
        start = time.perf_counter()
        process.stdout.readline()
        delay = time.perf_counter() - start
        process.communicate()
    return delay


def report_forms() -> None:
    print("| Form | 1 MB | 100 MB | Peak memory at 100 MB |\n|---|--:|--:|--:|")
    for name in python(FORM, TESTS).decode().split():
        for size in (10**6, 10**8):
            python(FORM, TESTS, name, size, USUAL)
        small, large = measure(f"{QUICK} form-{10**6}", f"{QUICK} form-{10**8}", runs=1)
        print(f"| {name} | {small} | {large} | {large.megabytes:.0f} MB |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verbose-log", type=Path, help="default: one from the embedded engine")
    parser.add_argument("--polygraphy", type=Path, help="another install to time as well")
    parser.add_argument("--forms", action="store_true", help="time each form of log instead")
    arguments = parser.parse_args()
    source = arguments.verbose_log
    verbose = source.read_bytes() if source else python(VERBOSE_BUILD)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        verbose = gzip.decompress(verbose) if source and source.suffix == ".gz" else verbose
        Path("verbose.log").write_bytes(verbose)
        if arguments.forms:
            report_forms()
        else:
            prepare(verbose)
            report(arguments.polygraphy)


if __name__ == "__main__":
    main()
