"""Time `reduce` beside `polygraphy debug reduce`, and `check` and `fix`, on a folder of models.

    python benchmarks/models.py FOLDER [--flags FILE] [--polygraphy PATH] [--only NAME ...]

Each line of the flags file (default FOLDER/flags.txt) is a model's name and its shape flags:

    unet --minShapes=input:1x3x64x64 --optShapes=input:1x3x250x250 --maxShapes=input:4x3x512x512

Times are medians of whole commands, run in turn. Polygraphy gets the check script beside this
file and a regex for the same error. Where its default command gives no model, it is timed with
the flags that make it, and the failed tries are not counted.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import onnx

from trt_triage.render.phrases import plural
from trt_triage.shapes import profile_from_flags

TRIAGE = [sys.executable, "-m", "trt_triage"]
CHECK_SCRIPT = Path(__file__).resolve().with_name("polygraphy_check.py")
OUTPUT = "out.onnx"
TIME_LIMIT = 60.0
NO_RUNTIME = "--no-onnxruntime-shape-inference"
ATTEMPTS = {
    "": [],
    "*": ["--no-reduce-inputs"],
    "†": [NO_RUNTIME],
    "*†": ["--no-reduce-inputs", NO_RUNTIME],
}


class Timing(NamedTuple):
    seconds: float
    stdout: str
    nodes: int | None
    """Of the model that the command wrote, if it did."""
    size: int


def timed(command: list[str], runs: int) -> Timing:
    # An installed package has its bytecode, so neither tool is made to compile on every run.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    times = []
    for _ in range(runs):
        with TemporaryDirectory() as folder:
            start = time.perf_counter()
            try:
                done = subprocess.run(
                    command, cwd=folder, env=env, capture_output=True, text=True, timeout=TIME_LIMIT
                )
            except subprocess.TimeoutExpired:
                return Timing(TIME_LIMIT, "", None, 0)
            times.append(time.perf_counter() - start)
            output, nodes, size = Path(folder, OUTPUT), None, 0
            if output.exists():
                nodes = len(onnx.load(output, load_external_data=False).graph.node)
                size = output.stat().st_size
    return Timing(median(times), done.stdout, nodes, size)


def polygraphy_reduce(
    polygraphy: str, model: Path, flags: list[str], error: str, runs: int, tuned: bool
) -> tuple[Timing, str]:
    profile = profile_from_flags(dict(flag.lstrip("-").split("=", 1) for flag in flags))
    phrase = max(re.findall(r"[A-Za-z]+(?: [A-Za-z]+)*", error), key=len)
    command = [polygraphy, "debug", "reduce", str(model), "-o", OUTPUT, "--fail-regex", phrase]
    check = ["--check", sys.executable, str(CHECK_SCRIPT), json.dumps(profile)]
    for mark, extra in ATTEMPTS.items():
        theirs = timed([*command, *extra, *[NO_RUNTIME] * tuned, *check], runs)
        if theirs.nodes is not None:
            return theirs, mark
    return theirs, ""


def result(timing: Timing) -> str:
    if timing.nodes is None:
        return f"no model, {timing.seconds:.2f} s"
    return f"{plural(timing.nodes, 'node')}, {timing.size / 1000:,.1f} KB, {timing.seconds:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--flags", type=Path)
    parser.add_argument("--polygraphy", default=shutil.which("polygraphy"))
    parser.add_argument("--only", nargs="+", metavar="NAME", help="just these models")
    parser.add_argument("--tuned", action="store_true", help=f"always give it {NO_RUNTIME}")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    if not args.polygraphy:
        parser.error("install polygraphy, onnx-graphsurgeon and onnxruntime, or give --polygraphy")
    lines = (args.flags or args.folder / "flags.txt").read_text().splitlines()
    flags_of = {words[0]: words[1:] for words in map(shlex.split, lines) if words}

    print("| Model | `reduce` | `polygraphy debug reduce` | Speed-up | `check` | `fix` |")
    print("|---|---|---|--:|--:|--:|")
    ratios = []
    for model in sorted(args.folder.resolve().glob("*.onnx")):
        if args.only and model.stem not in args.only:
            continue
        flags = flags_of.get(model.stem, [])
        common = [str(model), *flags, "--format=json"]
        check = timed([*TRIAGE, "check", *common], args.runs)  # First, so that it warms the caches.
        ours = timed([*TRIAGE, "reduce", *common, "-o", OUTPUT], args.runs)
        fix = timed([*TRIAGE, "fix", *common, "-o", OUTPUT], args.runs)
        cells = [model.stem, result(ours), "", "", f"{check.seconds:.1f} s", f"{fix.seconds:.1f} s"]
        if ours.nodes is not None:
            error = json.loads(ours.stdout)["error"]
            theirs, mark = polygraphy_reduce(
                args.polygraphy, model, flags, error, args.runs, args.tuned
            )
            cells[2] = result(theirs) + mark
            if theirs.nodes is not None:
                ratios.append(theirs.seconds / ours.seconds)
                cells[3] = f"{ratios[-1]:.1f}x"
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\n\\* With `--no-reduce-inputs`. † With `{NO_RUNTIME}`.")
    if ratios:
        print(f"\nGeometric mean of {len(ratios)} speed-ups: {geometric_mean(ratios):.1f}x")


if __name__ == "__main__":
    main()
