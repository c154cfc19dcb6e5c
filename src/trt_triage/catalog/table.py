"""What the tables of patterns, products and remedies have in common."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from trt_triage import versions


def _version_range(text: str) -> str:
    low, high = versions.bounds(text)
    if low >= high:
        raise ValueError("no version lies in this range")
    return text


ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
VersionRange = Annotated[str, AfterValidator(_version_range)]
Source = Annotated[str, Field(pattern=r"^(https://[^\s<>()\[\]`\"]+|run: .+)$")]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @property
    def wording(self) -> str:
        """Its own text, as written. Examples and other lists are left out."""
        return "\n".join(value for _, value in self if isinstance(value, str))


class Limited(Table):
    """Something that is for some runs only. docs/patterns.md lists the traits."""

    only: list[str] = Field(default=[], description="Only in a run with one of these traits.")
    unless: list[str] = Field(default=[], description="Not in a run with one of these traits.")

    def suits(self, traits: frozenset[str]) -> bool:
        return not (self.only and traits.isdisjoint(self.only)) and traits.isdisjoint(self.unless)
