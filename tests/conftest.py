import os

import pytest

from trt_triage.engines import EngineUnavailable, open_engine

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
