"""A page of the site, and the files that pages link to."""

from dataclasses import dataclass, field
from pathlib import Path

from trt_triage.catalog import sources


@dataclass
class Page:
    name: str
    """Its path in the site, with no extension."""
    title: str
    markdown: str
    source: Path | None
    section: str = ""
    """What a search result calls its kind of page."""
    summary: str = ""
    keywords: str = ""
    """What full-text search weighs most, after the title."""
    text: str = ""
    """The rest of what it searches."""
    meta: dict[str, object] = field(default_factory=dict)


@dataclass
class SourceFiles:
    """Links go to the repository. A file that is in none is copied into the site, as text."""

    repository: str
    copies: dict[str, Path] = field(default_factory=dict)

    def name(self, path: Path) -> str:
        return path.relative_to(sources.ROOT).as_posix() if self._is_ours(path) else path.name

    def address(self, path: Path) -> str | None:
        """From the top of the site. None for what only a repository can show."""
        is_picture = path.suffix == ".svg" and self._is_ours(path)
        if self.repository and self._is_ours(path) and not is_picture:
            return f"{self.repository}/blob/HEAD/{self.name(path)}"
        if not path.is_file():
            return None
        copy = f"source/{self.name(path).lstrip('.')}" + ".txt" * (not is_picture)
        self.copies[copy] = path
        return copy

    @staticmethod
    def _is_ours(path: Path) -> bool:
        return path.is_relative_to(sources.ROOT)
