"""The founding failures on a full TensorRT and a GPU, through its Python and through trtexec."""

import re

import pytest
from engine_helpers import DYNAMIC, conv, reshape

from trt_triage import triage
from trt_triage.doctor.gpu import read_driver
from trt_triage.engines import EngineChoice, Job, open_engine
from trt_triage.shapes import ShapeRange

pytestmark = pytest.mark.gpu

PROFILE = {"x": ShapeRange((1, 3), (2, 3), (4, 3))}


def at_batch(size):
    return Job(DYNAMIC, PROFILE, stage="run", run_shapes={"x": (size, 3)})


@pytest.fixture(params=["python", "trtexec"])
def choice(request):
    if not read_driver().gpus:
        pytest.skip("no GPU")
    return {request.param: request.getfixturevalue(f"full_{request.param}")}


@pytest.fixture
def full(choice):
    with open_engine(EngineChoice(**choice)) as engine:
        assert engine.skipped == []
        assert engine.info.device in [gpu.name for gpu in read_driver().gpus]
        yield engine


@pytest.mark.parametrize(
    ("failing", "control", "message"),
    [
        (Job(conv(8)), Job(conv(4)), "weights has count 8 but 4 was expected"),
        (Job(reshape(5)), Job(reshape(6)), "reshape (changes|would change) volume"),
        (at_batch(9), at_batch(4), "profile"),
    ],
    ids=["conv-weight-count", "reshape-volume", "shape-outside-profile"],
)
def test_it_fails_and_its_log_is_reproduced(full, choice, failing, control, message):
    run = full.run(failing)
    assert run.status == "failed"
    assert re.search(rf"\[E\].*{message}", run.log, re.IGNORECASE)
    assert full.run(control).status == "ok"
    confirmation = triage(run.log, **choice).diagnoses[0].confirmation
    assert (confirmation.status, confirmation.engine) == ("reproduced", "tensorrt")
