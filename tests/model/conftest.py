from itertools import count

import onnx
import pytest

from trt_triage.catalog import default_catalog
from trt_triage.engines import embedded_engine
from trt_triage.model.checking import check_model
from trt_triage.model.reduction import reduce_model
from trt_triage.model.session import open_session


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
        with open_session(save(model), profile or {}, rtx, default_catalog()) as session:
            return check_model(session, version)

    return check


@pytest.fixture
def reduce(rtx, save, tmp_path):
    def reduce(model, profile=None, keep_weights=False, catalog=None, **options):
        path = save(model, **options)
        with (
            open_session(path, profile or {}, rtx, catalog or default_catalog()) as session,
            embedded_engine() as fresh,
        ):
            return reduce_model(session, fresh, tmp_path / "small.onnx", keep_weights)

    return reduce
