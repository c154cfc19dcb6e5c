"""What many tests need: the command as a user runs it, and logs from the corpus."""

import os
import subprocess
import sys
from pathlib import Path

from trt_triage import triage
from trt_triage.authoring.corpus import corpus_files, read_corpus_log

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "trt_triage"]
CORPUS = {path.stem: read_corpus_log(path) for path in corpus_files(ROOT / "corpus")}
CONV = CORPUS["conv-weight-count"].text


def cli(*arguments, stdin="", env=None, **options):
    data = stdin.encode() if isinstance(stdin, str) else stdin
    run = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=data,
        capture_output=True,
        env={**os.environ, **(env or {})},
        timeout=300,
        **options,
    )
    run.stdout, run.stderr = run.stdout.decode(), run.stderr.decode()
    return run


def diagnose(log, **options):
    return triage(log, confirm=False, **options)


def patterns(log, **options):
    return [diagnosis.pattern for diagnosis in diagnose(log, **options).diagnoses]
