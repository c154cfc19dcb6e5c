"""Run probes, and put what they find into words."""

from collections.abc import Iterable

from trt_triage.advise.observed import files, hardware, libraries, python  # noqa: F401 (they register)
from trt_triage.advise.observed.terms import Explanation, Terms, explain
from trt_triage.probes.question import Fact

_ORDER = ("confirmed", "ruled-out", "unknown")


def explained(facts: Iterable[Fact], terms: Terms) -> list[Explanation]:
    """What proves a cause comes first."""
    said = (explain(fact, terms) for fact in facts)
    return sorted(said, key=lambda each: _ORDER.index(each.status))
