"""No build of a model command may take longer than --time-limit."""

import model_cases as cases
import pytest

from trt_triage.catalog import default_catalog
from trt_triage.check.checker import check_model
from trt_triage.check.profiles.judges import Judges
from trt_triage.engines import Run
from trt_triage.engines.builds import Build, OutOfTime
from trt_triage.engines.session import open_session
from trt_triage.fix.command import repair_model
from trt_triage.graph.axes import Axes
from trt_triage.graph.index import Net
from trt_triage.reduce.reducer import reduce_model

LIMIT = 77
COMMANDS = {
    "check": lambda session, output: check_model(session, None),
    "reduce": lambda session, output: reduce_model(session, session.engine, output),
    "fix": repair_model,
}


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
    class Slow:
        def run(self, job):
            return Run("timeout", "", detail="no answer in 77 s")

    result = reduce_model(session, Slow(), tmp_path / "out.onnx")
    assert (result.output, result.detail[-18:]) == (None, "no answer in 77 s.")


def test_a_build_that_runs_out_of_time_does_not_approve_its_shapes():
    axes = Axes(Net(cases.crop()), cases.IMAGES)
    judges = Judges(None, None, axes, lambda profile: Build(Run("timeout", ""), None))
    with pytest.raises(OutOfTime):
        judges.tensorrt(axes.wanted[0])
