import os
from itertools import count

import onnx
import pytest

from trt_triage.advise.model.check import check_report
from trt_triage.advise.model.reduce import reduce_report
from trt_triage.catalog import default_catalog
from trt_triage.check.checker import check_model
from trt_triage.engines import EngineUnavailable, embedded_engine, open_engine
from trt_triage.engines.session import open_session
from trt_triage.reduce.reducer import reduce_model

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Some tests run ONNX Runtime themselves.


@pytest.fixture(scope="session")
def rtx():
    """The embedded engine. These tests record what it, and not every TensorRT, refuses."""
    with open_engine(rtx=True) as engine:
        try:
            if not engine.info.rtx:
                pytest.skip("needs TensorRT-RTX")
        except EngineUnavailable as error:
            pytest.skip(str(error))
        yield engine


@pytest.fixture
def save(tmp_path):
    numbers = count()

    def save(model, **options):
        path = tmp_path / f"model{next(numbers)}.onnx"
        onnx.save(model, path, **options)
        return path

    return save


@pytest.fixture
def check(rtx, save):
    def check(model, profile=None, version=None):
        with open_session(save(model), profile or {}, rtx, default_catalog) as session:
            return check_report(check_model(session, version))

    return check


@pytest.fixture
def reduce(rtx, save, tmp_path):
    def reduce(model, profile=None, keep_weights=False, catalog=None, **options):
        path = save(model, **options)
        with (
            open_session(path, profile or {}, rtx, lambda: catalog or default_catalog()) as session,
            embedded_engine() as fresh,
        ):
            return reduce_report(
                reduce_model(session, fresh, tmp_path / "small.onnx", keep_weights)
            )

    return reduce
