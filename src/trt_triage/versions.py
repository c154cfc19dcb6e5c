"""TensorRT versions and ranges of them.

A bound names a whole series, as it does in release notes: "<=8.5" and "==8.5" include 8.5.3, and
">8.5" starts at 8.6. An empty range holds every version.
"""

from functools import cache

from packaging.specifiers import SpecifierSet
from packaging.version import Version

_FIRST = Version("0")
_END = Version("1!0")  # A later epoch sorts after every real version.


def parse(version: str) -> Version:
    """Make "8.6" or "10.3.0.26" comparable. Raises ValueError for what is no version."""
    return Version(Version(version).base_version)


def from_banner(number: str) -> str:
    """trtexec's v8503 is 8.5.3, and from 10.0 on, its v100300 is 10.3.0."""
    major, rest = divmod(int(number), 1000 if len(number) == 4 else 10000)
    return f"{major}.{rest // 100}.{rest % 100}"


def is_rtx(version: str | None) -> bool:
    """TensorRT-RTX numbers its releases 1.x, which mainline left behind long ago."""
    return version is not None and version.startswith("1.")


def shorten(version: str, parts: int) -> str:
    """The first parts of a version: "8.5" or "8.5.3" for "8.5.3.1"."""
    return ".".join(version.split(".")[:parts])


def after(series: str) -> Version:
    """The first version past a series: 8.6 for "8.5", 11 for "10"."""
    *head, last = parse(series).release
    return Version(".".join(map(str, [*head, last + 1])))


@cache
def bounds(versions: str) -> tuple[Version, Version]:
    """A range as its first version and the first one past it. Raises ValueError for a bad range."""
    low, high = _FIRST, _END
    for clause in SpecifierSet(versions):
        if clause.operator not in (">=", ">", "<=", "<", "=="):
            raise ValueError(f"a version range takes >=, >, <=, < and ==, not {clause.operator}")
        series = clause.version.removesuffix(".*")
        if clause.operator in (">=", ">", "=="):
            low = max(low, after(series) if clause.operator == ">" else parse(series))
        if clause.operator in ("<=", "<", "=="):
            high = min(high, parse(series) if clause.operator == "<" else after(series))
    return low, high


def in_range(version: str, versions: str) -> bool:
    """Whether a version lies in a range such as ">=8.2,<11"."""
    low, high = bounds(versions)
    return low <= parse(version) < high


def both(a: str, b: str) -> str:
    """The range of the versions that lie in two ranges."""
    return ",".join(dict.fromkeys(filter(None, [*a.split(","), *b.split(",")])))


def overlap(a: str, b: str) -> bool:
    """Whether some version lies in both ranges."""
    low, high = bounds(f"{a},{b}")
    return low < high
