"""Look-ups in the tables of kb/. Each returns None for what it lacks."""

import difflib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from trt_triage.catalog.kb import tables
from trt_triage.catalog.kb.usage import flags_in, members_in, split_name
from trt_triage.catalog.templates import Verbatim
from trt_triage.versions import after, in_range, overlap, parse, shorten


def _same_series(a: str, b: str) -> bool:
    return (parse(a).major, parse(a).minor) == (parse(b).major, parse(b).minor)


class KnowledgeBase:
    """The tables of kb/, each read and validated on first use.

    `load("operators")` must return the parsed data of kb/operators.toml.
    """

    def __init__(self, load: Callable[[str], Mapping[str, Any]]) -> None:
        self._load = load

    def validate(self) -> None:
        """Load every table. Raises pydantic's ValidationError for a malformed one."""
        for name, member in vars(KnowledgeBase).items():
            if isinstance(member, cached_property):
                getattr(self, name)

    # Releases and platforms

    @cached_property
    def releases(self) -> list[tables.Release]:
        """Oldest first."""
        return tables.Releases.model_validate(self._load("releases")).releases

    @property
    def newest(self) -> str:
        """The last release that the tables cover."""
        return self.releases[-1].version

    def covers(self, version: str) -> bool:
        """False for a version newer than the tables."""
        return in_range(version, f"<={self.newest}")

    def release(self, version: str | None) -> tables.Release | None:
        return next(
            (r for r in self.releases if version and _same_series(r.version, version)), None
        )

    @cached_property
    def cuda_statuses(self) -> list[tables.CudaStatus]:
        return tables.CudaStatuses.model_validate(self._load("cuda")).statuses

    @cached_property
    def gpus(self) -> list[tables.Gpu]:
        return tables.Gpus.model_validate(self._load("gpus")).gpus

    def gpu(self, compute_capability: str | int | None) -> tables.Gpu | None:
        """By compute capability, spelled as in any log: 8.6, 86, sm_86 or 0x806."""
        wanted = str(compute_capability).lower()
        for gpu in self.gpus:
            major, minor = map(int, gpu.capability.split("."))
            sm = f"{major}{minor}"
            if wanted in (gpu.capability, sm, f"sm_{sm}", f"sm{sm}", hex(major << 8 | minor)):
                return gpu
        return None

    @cached_property
    def platforms(self) -> tables.Platforms:
        return tables.Platforms.model_validate(self._load("platforms"))

    def jetpack(self, tensorrt_version: str | None) -> tables.JetPack | None:
        """The JetPack that ships this version. 8.5 finds one; 8.5.3, never shipped, does not."""
        if not tensorrt_version:
            return None
        series = "==" + shorten(tensorrt_version, 3)
        return next((j for j in self.platforms.jetpacks if in_range(j.tensorrt, series)), None)

    def first_jetpack(self, tensorrt_version: str | None) -> tables.JetPack | None:
        """The oldest JetPack that has at least this version."""
        if not tensorrt_version:
            return None
        wanted = f">={tensorrt_version}"
        return next((j for j in self.platforms.jetpacks if in_range(j.tensorrt, wanted)), None)

    def left_behind(self, jetpack: tables.JetPack) -> list[str]:
        """The boards that can run neither this JetPack nor a later one."""
        known = self.platforms.jetpacks
        able = {board for later in known[known.index(jetpack) :] for board in later.boards}
        return list({board: 0 for each in known for board in each.boards if board not in able})

    def requirement(self, release: str) -> Verbatim:
        """For pip: the nearest major version with wheels, since each later one removes API."""
        later = (r for r in self.releases if r.python and in_range(r.version, f">={release}"))
        if (first := next(later, None)) is None:
            return Verbatim(f"tensorrt>={parse(release)}")
        return Verbatim(f"tensorrt>={first.version},<{after(shorten(first.version, 1))}")

    def deepstream(self, version: str) -> str | None:
        """The TensorRT that a DeepStream release is built for on x86."""
        return self.platforms.deepstream.get(version)

    # Operators

    @cached_property
    def operators(self) -> dict[str, tables.Operator]:
        table = tables.Operators.model_validate(self._load("operators"))
        return {
            name: tables.Operator(
                name=name,
                since=since,
                rtx=since is not None and name not in table.rtx_lacks,
                rtx_needs_gpu=name in table.rtx_needs_gpu,
                **dict(table.about.get(name, ())),
            )
            for since, names in [*table.since.items(), (None, table.absent)]
            for name in names
        }

    def operator(self, name: str | None) -> tables.Operator | None:
        return self.operators.get(name or "")

    @cached_property
    def custom_operators(self) -> dict[str, tables.CustomOperator]:
        table = tables.CustomOperators.model_validate(self._load("custom-operators"))
        return {name: row for row in table.operators for name in row.names}

    def custom_operator(self, name: str | None) -> tables.CustomOperator | None:
        """By operator type, with or without its domain ("mmdeploy::TRTBatchedNMS")."""
        return self.custom_operators.get((name or "").rpartition(":")[2])

    @cached_property
    def _limits(self) -> tables.Limits:
        return tables.Limits.model_validate(self._load("limits"))

    @property
    def limits(self) -> list[tables.Limit]:
        return self._limits.limits

    def limit(self, op: str | None, kind: str, which: int | str) -> tables.Limit | None:
        """An operator's limit of one kind on an input or output index, or on an attribute."""
        matches = (
            limit
            for limit in self.limits
            if op in limit.ops
            and limit.kind == kind
            and which in (limit.input, limit.output, limit.attribute)
        )
        return next(matches, None)

    def data_type(self, name: str | None) -> tables.DataType | None:
        """By its name in onnx.TensorProto, such as UINT8."""
        return self._limits.types.get((name or "").upper())

    # trtexec flags and the API

    @cached_property
    def _flags(self) -> tables.Flags:
        return tables.Flags.model_validate(self._load("flags"))

    @cached_property
    def flags(self) -> dict[str, tables.Name]:
        return self._flags.by_name()

    def flag(self, name: str | None) -> tables.Name | None:
        """By name, with or without its dashes and value."""
        return self.flags.get("--" + (name or "").lstrip("-").partition("=")[0])

    def nearest_flag(self, name: str) -> str | None:
        """The flag that an unknown one is a misspelling of."""
        spellings = {flag.lower(): flag for flag in self.flags}
        close = difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=0.85)
        return spellings[close[0]] if close and name not in self.flags else None

    @staticmethod
    def without_flags(argv: Sequence[str], names: str) -> list[str]:
        """A command less the flags in `names`, such as "--shapes --optShapes"."""
        return [argument for argument in argv if argument.partition("=")[0] not in names.split()]

    def corrected_command(self, argv: Sequence[str], version: str) -> list[str]:
        """A trtexec command with each flag that `version` lacks translated, or else dropped."""
        corrected = (self._corrected(argument, version) for argument in argv)
        return [argument for argument in corrected if argument is not None]

    def conversion(self, gone: Sequence[str]) -> str | None:
        """The command that does to a model what these flags did. The lowest precision wins."""
        changes = reversed(self._flags.changes)
        return next((c.after for c in changes if c.after and set(c.names) & set(gone)), None)

    def _corrected(self, argument: str, version: str) -> str | None:
        flag = self.flag(argument) if argument.startswith("--") else None
        if flag is None or flag.exists(version):
            for releases, names, old, new in self._flags.respellings:
                if flag and flag.name in names.split() and in_range(version, releases):
                    argument = re.sub(old, new, argument)
            return argument
        for old, new in self._flags.translations:
            if (match := re.fullmatch(old, argument)) and (target := self.flag(new)):
                return match.expand(new) if target.exists(version) else None
        return None

    @cached_property
    def _api(self) -> tables.Api:
        return tables.Api.model_validate(self._load("api"))

    @cached_property
    def _members(self) -> dict[str, dict[str, tables.Name]]:
        """API names by member, then by class."""
        members: dict[str, dict[str, tables.Name]] = {}
        for name, entry in self._api.by_name().items():
            owner, member = split_name(name)
            members.setdefault(member, {})[owner] = entry
        return members

    def api(self, name: str | None) -> tables.Name | None:
        """A Python or C++ name that came or went: "ICudaEngine.num_bindings", "enqueueV2".

        A bare member of several classes gives the one that lasted longest.
        """
        owner, member = split_name(name or "")
        owners = self._members.get(member, {})
        if owner:
            # Python cuts a long class name short in its errors.
            cut = (entry for full, entry in owners.items() if full.startswith(owner))
            return owners.get(owner) or (next(cut, None) if len(owner) > 12 else None)
        return max(owners.values(), key=lambda n: parse(n.removed or "1000"), default=None)

    def unavailable(self, text: str, versions: str) -> list[str]:
        """A sentence for each flag or API name in `text` that some release in the range lacks."""
        releases = [r.version for r in self.releases if overlap(f"=={r.version}", versions)]
        problems = [f"trtexec has no {f}." for f in flags_in(text) if f not in self.flags]
        for used in self._names_in(text):
            if missing := [release for release in releases if not used.exists(release)]:
                problems.append(
                    f"{used.name} is not in TensorRT {missing[0]}: it needs {used.versions}."
                )
        return list(dict.fromkeys(problems))

    def _names_in(self, text: str) -> Iterator[tables.Name]:
        yield from filter(None, map(self.flags.get, flags_in(text)))
        for owner, member in members_in(text):
            # Code shows the class of an enum's value, but only a variable before a method.
            if owner[:1].isupper() or member not in self._api.ambiguous:
                yield from filter(None, [self.api(f"{owner}.{member}")])
