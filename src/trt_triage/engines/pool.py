"""Engines shared by many logs: each starts once, and runs each distinct job once."""

import hashlib
from dataclasses import replace

from trt_triage.engines.base import Engine, EngineChoice, EngineInfo, Job, Run
from trt_triage.engines.choose import FirstThatStarts, candidates
from trt_triage.engines.discover import Installation


class EnginePool:
    def __init__(self, choice: EngineChoice) -> None:
        self.choice = choice
        self._by_version: dict[tuple[str | None, bool], Engine] = {}
        self._engines: dict[Installation, Engine] = {}

    def engine(self, near: str | None, rtx: bool) -> Engine:
        """The engine for a log of this version, which may be the one for other versions too."""
        if (near, rtx) not in self._by_version:
            ranked = candidates(self.choice, near, rtx)
            best = ranked[0]
            if best not in self._engines:
                self._engines[best] = _Remembering(FirstThatStarts(ranked))
            self._by_version[near, rtx] = self._engines[best]
        return self._by_version[near, rtx]

    def close(self) -> None:
        for engine in self._engines.values():
            engine.close()


class _Remembering(Engine):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._runs: dict[str, Run] = {}

    @property
    def info(self) -> EngineInfo:
        return self._engine.info

    @property
    def skipped(self) -> list[str]:
        return self._engine.skipped

    def run(self, job: Job) -> Run:
        if not isinstance(job.model, bytes):
            return self._engine.run(job)  # A file can change.
        key = repr(replace(job, model=hashlib.sha256(job.model).digest()))
        if key not in self._runs:
            self._runs[key] = self._engine.run(job)
        return self._runs[key]

    def close(self) -> None:
        self._engine.close()
