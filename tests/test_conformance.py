"""Every failure that ONNX's conformance models raise on the real engine."""

import re
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import onnx
import pytest
from onnx.backend.test.loader import load_model_tests

from trt_triage import triage
from trt_triage.advise.model.check import check_report
from trt_triage.catalog import default_catalog
from trt_triage.check.checker import check_model
from trt_triage.engines import Job, embedded_engine
from trt_triage.engines.pool import _Remembering
from trt_triage.engines.session import open_session
from trt_triage.pipeline import Triager

SEPARATOR = "@@@ "


@pytest.fixture(scope="module")
def engine():
    with _Remembering(embedded_engine()) as engine:  # Many logs lead to the same reproducer.
        yield engine


@pytest.fixture(scope="module")
def failures(engine):
    """Each failing model and the worker's log of it, by name."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The cases compute their expected outputs as they load.
        cases = [*load_model_tests(kind="node"), *load_model_tests(kind="simple")]
    models = {c.name: c.model or onnx.load(Path(c.model_dir) / "model.onnx") for c in cases}
    runs = {name: engine.run(Job(model.SerializeToString())) for name, model in models.items()}
    return {name: (models[name], run.log) for name, run in runs.items() if run.status != "ok"}


def script_logs(failures, folder):
    for name, (model, _) in failures.items():
        (folder / name).write_bytes(model.SerializeToString())
    output = subprocess.check_output(
        [sys.executable, Path(__file__).with_name("plain_script.py"), folder, SEPARATOR],
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    return dict(part.split("\n", 1) for part in output.split(SEPARATOR)[1:])


@pytest.fixture(scope="module", params=["worker", "script"])
def diagnosed(request, failures, engine, tmp_path_factory):
    """Each failure's model, log and diagnoses, with a verdict on the first."""
    logs = {name: log for name, (_, log) in failures.items()}
    if request.param == "script":
        logs = script_logs(failures, tmp_path_factory.mktemp("models"))
    assert len(logs) == len(failures) > 500
    triager = Triager(default_catalog())
    triager._engine_for = lambda _: engine
    found = {}
    for name, log in logs.items():
        case = triager.diagnose(log)
        assert case.report.outcome == "failed", name
        triager.settle(case, 0)
        found[name] = failures[name][0], log, case.report.diagnoses
    return found


def operators_in(graph):
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from operators_in(attribute.g)


def test_every_failure_is_diagnosed(diagnosed):
    unknown = {
        name: diagnosis.evidence[0].text
        for name, (_, _, diagnoses) in diagnosed.items()
        for diagnosis in diagnoses
        if diagnosis.pattern is None
    }
    assert unknown == {}


def test_every_operator_blamed_is_in_the_model(diagnosed):
    wrong = {
        name: diagnosis.op
        for name, (model, _, diagnoses) in diagnosed.items()
        for diagnosis in diagnoses
        if diagnosis.op not in (None, *operators_in(model.graph))
    }
    assert wrong == {}


def test_the_operator_that_the_parser_names_is_blamed(diagnosed):
    wrong = {}
    for name, (_, log, diagnoses) in diagnosed.items():
        named = re.search(r"^In node \S+ with name: .*? and operator: (\w*)", log, re.MULTILINE)
        # A plugin that finds no GPU is the machine's failure, and blames no operator.
        if named and named[1] not in ("", diagnoses[0].op) and "CUDA driver" not in log:
            wrong[name] = named[1], diagnoses[0].op
    assert wrong == {}


def test_the_model_gives_the_operator_where_the_log_names_none(failures, rtx, tmp_path):
    """A refused tensor type, above all, is reported before the parser comes to any node."""
    unnamed, right = 0, 0
    for name, (model, log) in failures.items():
        if triage(log, confirm=False).diagnoses[0].op is None:
            onnx.save(model, tmp_path / name)
            with open_session(tmp_path / name, {}, rtx, default_catalog) as session:
                op = check_report(check_model(session, None)).diagnoses[0].op
            assert op in (None, *operators_in(model.graph)), name
            unnamed, right = unnamed + 1, right + bool(op)
    print(f"{right} of {unnamed} named")
    assert right >= 0.99 * unnamed > 0


def test_most_failures_are_reproduced(diagnosed):
    firsts = [diagnoses[0] for _, _, diagnoses in diagnosed.values()]
    short = Counter(d.pattern for d in firsts if d.confirmation.status != "reproduced")
    print(f"{len(firsts) - short.total()} of {len(firsts)} reproduced; the rest: {short}")
    assert short.total() <= 0.15 * len(firsts)
