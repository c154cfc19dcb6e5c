import json
import subprocess
import sys
import zipfile

from support import CONV, ROOT


def test_the_wheel_works_alone_with_no_cache(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
    program = "import trt_triage.cli as c; assert 'installed' in c.__file__; c.main()"
    run = subprocess.run(
        [sys.executable, "-c", program, "--format=json"],
        input=CONV,
        text=True,
        capture_output=True,
        cwd=tmp_path / "installed",
        env={"XDG_CACHE_HOME": str(tmp_path / "cache")},
    )
    assert json.loads(run.stdout)["diagnoses"][0]["confirmation"]["status"] == "reproduced"
    assert not (tmp_path / "cache").exists()
