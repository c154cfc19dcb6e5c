"""No build of a model command may take longer than --time-limit."""

from dataclasses import replace

import model_cases as cases
import pytest

from trt_triage.advise.model.check import check_report
from trt_triage.advise.model.reduce import reduce_report
from trt_triage.catalog import default_catalog
from trt_triage.check.checker import check_model
from trt_triage.check.profiles.oracles import Oracles
from trt_triage.engines import Run
from trt_triage.engines.builds import OutOfTime
from trt_triage.engines.session import open_session
from trt_triage.fix.fixer import fix_model
from trt_triage.graph.axes import Axes
from trt_triage.graph.source import read_source
from trt_triage.reduce.reducer import reduce_model

LIMIT = 77
COMMANDS = {
    "check": lambda session, output: check_report(check_model(session, None)),
    "reduce": lambda session, output: reduce_model(session, session.engine, output),
    "fix": fix_model,
}


class Slow:
    def run(self, job):
        return Run("timeout", "", detail="no answer in 77 s")


@pytest.fixture
def session(rtx, save):
    path = save(cases.crop())
    with open_session(
        path, cases.profile("1x3x8x8 1x3x8x8 1x3x32x32"), rtx, default_catalog, LIMIT
    ) as session:
        session.first_run.result()
        yield session


@pytest.mark.parametrize("command", COMMANDS)
def test_every_build_is_held_to_it(session, rtx, monkeypatch, tmp_path, command):
    limits, run = [], rtx.run
    monkeypatch.setattr(rtx, "run", lambda job: limits.append(job.time_limit) or run(job))
    COMMANDS[command](session, tmp_path / "out.onnx")
    assert max(limits) == LIMIT


def test_a_recheck_that_runs_out_of_time_says_so(session, tmp_path):
    result = reduce_report(reduce_model(session, Slow(), tmp_path / "out.onnx"))
    assert (result.output, result.detail[-18:]) == (None, "no answer in 77 s.")


def test_a_build_that_runs_out_of_time_does_not_approve_its_shapes(session):
    source = read_source(session.path)
    axes = Axes(source.graph, cases.IMAGES)
    with pytest.raises(OutOfTime):
        Oracles(source, axes).tensorrt(replace(session, engine=Slow()), axes.wanted[0])
