"""Verdicts recorded earlier, on engines that need not be here: kb/runs/<engine>-<version>.toml."""

from functools import lru_cache
from typing import Literal

from pydantic import BaseModel, ConfigDict

from trt_triage import versions
from trt_triage.catalog import Catalog

FOLDER = "runs"


class Recording(BaseModel):
    """What one engine did with every pattern's examples. A key is `id` or `id:Operator`."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    engine: Literal["tensorrt", "tensorrt-rtx"]
    version: str
    device: str
    fails: list[str]
    builds: list[str]

    @property
    def label(self) -> str:
        if self.engine == "tensorrt-rtx":
            return f"RTX {versions.shorten(self.version, 2)}"
        return versions.shorten(self.version, 3)


def key(id: str, op: str | None) -> str:
    return f"{id}:{op}" if op else id


@lru_cache(maxsize=4)
def recordings(catalog: Catalog) -> list[Recording]:
    found = [Recording(**catalog.kb_data(name)) for name in catalog.kb_names(FOLDER)]
    return sorted(found, key=lambda run: (run.engine, versions.parse(run.version)))


def recorded(catalog: Catalog, id: str, op: str | None) -> list[str]:
    """Such as ["fails on 8.5.3", "builds on RTX 1.6, 1.7"]."""
    labels = {
        verb: [run.label for run in recordings(catalog) if key(id, op) in getattr(run, verb)]
        for verb in ("fails", "builds")
    }
    return [f"{verb} on {_listed(found)}" for verb, found in labels.items() if found]


def _listed(labels: list[str]) -> str:
    """RTX sorts last, so its name is needed once."""
    mainline, rtx, releases = ", ".join(labels).partition("RTX ")
    return mainline + rtx + releases.replace("RTX ", "")
