"""Put patterns/, kb/, corpus/, the manual and the compiled catalogue into the wheel."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

DATA = "trt_triage/catalog/data"


class CatalogueHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if version == "editable":
            return  # A checkout compiles its own catalogue whenever a file changes.
        sys.path.insert(0, str(Path(self.root, "src")))
        from trt_triage.catalog import sources, store
        from trt_triage.catalog.compile import compile_catalogue

        compiled = Path(self._scratch.name, sources.SHIPPED_CATALOGUE.name)
        store.save(compile_catalogue([sources.PATTERNS]), compiled)
        manual = [sources.ROOT / "docs", *sources.ROOT.glob("*.md")]  # For `pattern site`.
        for path in (compiled, sources.PATTERNS, sources.KB, sources.CORPUS, *manual):
            build_data["force_include"][str(path)] = f"{DATA}/{path.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
