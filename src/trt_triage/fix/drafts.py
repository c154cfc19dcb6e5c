"""Builds drafts of a model from real files, so that the file which is kept is one that built."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp

from trt_triage.check.around import DeployedSession
from trt_triage.engines.builds import Build
from trt_triage.fix.editing.facts import Facts
from trt_triage.fix.editing.loading import load_model, save_model
from trt_triage.fix.editing.rewrite import Rewrite
from trt_triage.fix.obstacles import Obstacle, observed, predicted
from trt_triage.graph.output import new_files
from trt_triage.graph.runtime.reference import unload
from trt_triage.graph.source import Source, read_source
from trt_triage.shapes import Profile


@dataclass(frozen=True)
class Draft:
    source: Source
    """Its `path` is the file that was built, which its weights are read from."""
    profile: Profile
    build: Build
    obstacles: list[Obstacle]

    @property
    def reach(self) -> int:
        """How far TensorRT got: into the parser, into the builder, or through."""
        return 2 if self.build.passed else int(self.build.stage == "build")

    def is_no_better_than(self, other: "Draft") -> bool:
        """The other gets as far, and meets nothing that this one does not."""
        known = (any(mine.persists_in(o) for mine in self.obstacles) for o in other.obstacles)
        return other.build.conclusive and other.reach >= self.reach and all(known)


@dataclass(frozen=True)
class DraftBuilder:
    session: DeployedSession
    rewrites: Mapping[str, Rewrite]
    folder: Path
    output: Path

    def draft_of(self, source: Source, profile: Profile, build: Build) -> Draft:
        obstacles = list(observed(build, source))
        obstacles += predicted(Facts(source, profile), self.session.deployment, self.rewrites)
        return Draft(source, profile, build, obstacles)

    def build(self, source: Source, profile: Profile) -> Draft:
        unload()
        # Under its final name, since a large model refers to its data file by name.
        path = Path(mkdtemp(dir=self.folder), self.output.name)
        save_model(load_model(source), path)
        build = self.session.build(path, profile)
        saved = replace(read_source(path), recorded_half=source.recorded_half)
        return self.draft_of(saved, profile, build)

    def discard(self, draft: Draft) -> None:
        if draft.source.path.parent.parent == self.folder:
            shutil.rmtree(draft.source.path.parent)

    def publish(self, draft: Draft) -> None:
        files = {self.output.with_name(f.name): f for f in draft.source.path.parent.iterdir()}
        with new_files(*files):
            for target, file in files.items():
                file.replace(target)
