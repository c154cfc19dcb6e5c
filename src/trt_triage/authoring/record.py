"""`pattern record`: what one engine does with every reproducer, written to kb/runs/."""

from pathlib import Path

import tomli_w

from trt_triage.authoring.examples import run_examples
from trt_triage.authoring.trials import require_started, run_trials
from trt_triage.catalog import default_catalog, sources
from trt_triage.confirm import recorded
from trt_triage.engines import Engine
from trt_triage.errors import InputError


def record_runs(engine: Engine) -> tuple[Path, recorded.Recording]:
    if not sources.IN_CHECKOUT:
        raise InputError("recording writes to kb/, so it needs a checkout: pip install -e .")
    info = require_started(engine)
    catalog = default_catalog()
    statuses: dict[str, set[str]] = {}
    for entry in catalog.entries():
        if (pattern := catalog.pattern(entry.id)).reproducer:
            for trial in run_trials(pattern, list(run_examples(catalog, entry.id)), engine):
                key = recorded.key(entry.id, trial.finding.op)
                statuses.setdefault(key, set()).add(trial.confirmation.status)
    # Where a pattern's examples part ways on this engine, neither result speaks for the pattern.
    settled = {key: found - {"inconclusive"} for key, found in sorted(statuses.items())}
    runs = recorded.Recording(
        engine=info.name,
        version=info.version,
        device=info.device,
        fails=[key for key, found in settled.items() if found == {"reproduced"}],
        builds=[key for key, found in settled.items() if found == {"not-reproduced"}],
    )
    path = sources.KB / recorded.FOLDER / f"{info.name}-{info.version}.toml"
    path.parent.mkdir(exist_ok=True)
    heading = "# Written by `trt-triage pattern record`.\n"
    path.write_text(heading + tomli_w.dumps(runs.model_dump()), encoding="utf-8")
    return path, runs
