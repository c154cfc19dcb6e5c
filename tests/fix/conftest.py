import onnx
import pytest
from fix.rewrite_cases import profile_of

from trt_triage.advise.model.fix import fix_report
from trt_triage.catalog import default_catalog
from trt_triage.engines import Job
from trt_triage.engines.session import open_session
from trt_triage.fix.fixer import fix_model
from trt_triage.render.repair import repair_markdown, repair_text
from trt_triage.render.terminal import Terminal
from trt_triage.shapes import profile_flags


@pytest.fixture
def fix(rtx, tmp_path):
    """Runs `fix`, and holds it to its promises about files, whatever the outcome."""

    def run(model, profile=None, save=onnx.save, **options):
        path, output = tmp_path / "model.onnx", tmp_path / "fixed.onnx"
        profile = profile_of(model) if profile is None else profile
        save(model, path)
        before = {file: file.read_bytes() for file in tmp_path.iterdir()}
        with open_session(path, profile, rtx, default_catalog) as session:
            result = fix_report(fix_model(session, output, **options))
        assert all(file.read_bytes() == data for file, data in before.items())
        new = set(tmp_path.iterdir()) - set(before) - {tmp_path / "fixed.onnx.data"}
        assert new == ({output} if result.outcome == "fixed" else set())
        assert result.output == (str(output) if new else None)
        if new and result.trtexec_args == profile_flags(profile) and "left out" not in result.built:
            assert rtx.run(Job(output, profile)).status == "ok"
        assert repair_text(result, Terminal()) and repair_markdown(result)
        return result

    return run
