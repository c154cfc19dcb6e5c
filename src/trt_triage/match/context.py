"""The context of a run: its products, language, phase, files and commands, beside its facts."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile
from pathlib import PureWindowsPath

from trt_triage import shells
from trt_triage.catalog import Catalog
from trt_triage.catalog.wordings import FILE_KINDS
from trt_triage.command_line import CommandLine, typed_words
from trt_triage.log import Log, Message, Run
from trt_triage.log.line_filter import BANNER
from trt_triage.log.messages import Sign
from trt_triage.report import PHASES, Environment, Files, Language, Phase

MAX_CONTINUATIONS = 60
BESIDE = 6
"""How many messages from a failure a file can be named, and be taken for the one at fault."""
LAYER_REACH = 500
"""After more lines than this, a later layer may have been named in a part that was not kept."""
# The names that tf2onnx and Paddle2ONNX give to nodes.
_TF2ONNX_NAMES = re.compile(
    r"StatefulPartitionedCall/|generic_loop_Loop|(?<![\w/])[A-Z][A-Za-z]+__\d+\b|__\d+:0\b"
)
_PADDLE_NAMES = re.compile(r"\bp2o\.[A-Z]")
_TENSORRT = re.compile(r"(?i)tensorrt|(?<![a-z])trt|nvinfer|\.engine\b")

Commands = dict[str, list[str]]


@dataclass
class ContextReader:
    log: Log
    run: Run
    catalog: Catalog
    harmless: Collection[int]
    """Messages of which only a logger's prefix says who is speaking."""
    notices: Collection[int]
    """Those of them that a product prints whenever it is imported. They say nothing."""

    def read(self, failure: int | None = None, implied: Sequence[str] = ()) -> Environment:
        """With the message that failed, and the products whose patterns matched."""
        end = self.run.span.stop if failure is None else failure
        signs = self._nearest_first(end)
        environment = self._facts.model_copy()
        environment.products = self._products(signs, implied, failed=failure is not None)
        products = [self.catalog.product(id) for id in environment.products]
        environment.front_end = products[0].name if products else None
        environment.language = self._language(signs, environment.products)
        environment.commands = self._commands(signs, environment)
        environment.files = self._files(signs, environment.commands, end)
        lacks = products[0].lacks if products else []
        parsed = any(report.start in self.run.span for report in self.log.reports)
        if environment.files.model or environment.opset or parsed:
            environment.onnx = True
        elif "onnx" in lacks:
            environment.onnx = False
        if environment.producer:
            environment.pytorch = None if _may_be_pytorchs(environment.producer) else False
        elif "tf-trt" in environment.products[:1] or self._names(_TF2ONNX_NAMES, end):
            environment.pytorch, environment.shows_tensorflow = False, True
        elif "pytorch" in lacks or self._names(_PADDLE_NAMES, end):
            environment.pytorch = False
        environment.events = sorted({sign.meaning for _, sign in signs} & {"built", "loaded"})
        environment.last_layer = self._last_layer(end)
        environment.shows_tensorrt = bool(environment.products) or self._speaks_of_tensorrt
        return environment

    def _names(self, names: re.Pattern[str], failure: int) -> bool:
        beside = self.log.messages[max(failure - BESIDE, self.run.span.start) : failure + BESIDE]
        parsed = [report for report in self.log.reports if report.start in self.run.span]
        texts = [message.text for message in beside if message.from_tensorrt]
        return any(map(names.search, [*texts, *(name for each in parsed for name in each.outputs)]))

    def _last_layer(self, failure: int) -> str | None:
        """The last that TensorRT named, if only verbose lines and warnings came after it."""
        messages = self.log.messages[self.run.span.start : min(failure + 1, self.run.span.stop)]
        before = reversed(messages[: failure - self.run.span.start])
        for message in takewhile(lambda each: each.severity in ("verbose", "warning"), before):
            if named := [sign.facts["layer"] for sign in message.signs if "layer" in sign.facts]:
                return named[0] if messages[-1].line - message.line <= LAYER_REACH else None
        return None

    @cached_property
    def _speaks_of_tensorrt(self) -> bool:
        messages = self.log.messages[self.run.span.start : self.run.span.stop]
        return any(
            message.from_tensorrt or _TENSORRT.search(message.prefix + message.text)
            for message in messages
        )

    @cached_property
    def _facts(self) -> Environment:
        return self.log.environment(self.run)

    def _nearest_first(self, failure: int) -> list[tuple[int, Sign]]:
        """The banner, then back from the failure, then on from it."""
        span, banner = self.run.span, self.run.banner
        before = range(min(failure, span.stop - 1), span.start - 1, -1)
        order = [*([] if banner is None else [banner]), *before, *range(failure + 1, span.stop)]
        return [(at, sign) for at in order for sign in self.log.messages[at].signs]

    def _products(
        self, signs: list[tuple[int, Sign]], implied: Sequence[str], *, failed: bool
    ) -> list[str]:
        """The one whose terms the advice should be in comes first."""
        telling = [(at, sign) for at, sign in signs if self._tells(at, sign)]
        marked = [sign.product for _, sign in telling if sign.meaning == "mark"]
        apis = [id for id in dict.fromkeys(marked) if self.catalog.product(id).api]
        found = (
            [id for id in marked if id not in apis]
            or [s.product for at, s in telling if s.meaning == "mark" and self._is_banner(at)]
            or [*implied, *(sign.product for _, sign in telling if sign.meaning == "hint")]
            or self._lent()
            or [s.product for _, s in signs if s.meaning == "mark" and not (failed or apis)]
        )
        found = [id for id in dict.fromkeys(found) if id not in apis]
        return self._in_order(found) + self._in_order(apis)[:1]

    def _is_banner(self, position: int) -> bool:
        return self.log.messages[position].text.startswith(BANNER)

    def _tells(self, position: int, sign: Sign) -> bool:
        return position not in self.harmless or (sign.in_prefix and position not in self.notices)

    def _lent(self) -> list[str]:
        """A program that starts over does not say again who it is. trtexec always does."""
        return [id for id in self.log.named_in_prefixes if not self.catalog.product(id).api]

    def _in_order(self, ids: list[str]) -> list[str]:
        """As they are, but that each goes before those that it is `ahead_of`."""
        ordered: list[str] = []
        for id in ids:
            behind = self.catalog.product(id).ahead_of
            ordered.insert(next((n for n, o in enumerate(ordered) if o in behind), len(ids)), id)
        return ordered

    def _language(self, signs: list[tuple[int, Sign]], products: list[str]) -> Language | None:
        shown = [sign.product for _, sign in signs if sign.meaning == "language"]
        shown += [id for id in products if self.catalog.product(id).api]
        ids = [*self._in_order(list(dict.fromkeys(shown))), *products]
        return next(filter(None, (self.catalog.product(id).language for id in ids)), None)

    def _commands(self, signs: list[tuple[int, Sign]], facts: Environment) -> Commands:
        shown = [facts.command]
        for position, sign in signs:
            if "command" in sign.facts:
                with suppress(ValueError):
                    text = self._continued(position, sign.facts["command"])
                    shown.append(typed_words(text, facts.shell))
        found: Commands = {}
        for name, (_, command) in self.catalog.commands.items() if any(shown) else ():
            like = _as_typed(command.default)
            for line in (CommandLine(words) for words in shown):
                if line.runs(command.program, like) and not any(map(line.has, command.without)):
                    found.setdefault(name, line.words)
        return found

    def _continued(self, position: int, text: str) -> str:
        later = self.log.messages[position + 1 : position + MAX_CONTINUATIONS]
        for message in later:
            if not text.endswith((" \\", " ^")):
                break
            text = text[:-1] + message.text
        return text

    def _files(self, signs: list[tuple[int, Sign]], commands: Commands, failure: int) -> Files:
        files: dict[str, str | None] = {}
        for name, words in commands.items():
            for flag, named in self.catalog.commands[name][1].files.items():
                files[named] = files.get(named) or CommandLine(words).value(flag)
        for kind in FILE_KINDS:
            files[kind] = files.get(kind) or self._named(kind, signs, failure)
        return Files(**{kind: path for kind, path in files.items() if _can_be(kind, path or "")})

    def _named(self, kind: str, signs: list[tuple[int, Sign]], failure: int) -> str | None:
        """The only one; or of several, the one that a product names beside the failure."""
        found = [(at, s) for at, s in signs if _can_be(kind, s.facts.get(kind, ""))]
        found.sort(key=lambda each: each[1].meaning == "mention")
        if len({PureWindowsPath(sign.facts[kind]).name for _, sign in found}) > 1:
            stated = [(at, sign) for at, sign in found if sign.meaning != "mention"]
            beside = [(at, sign) for at, sign in stated if abs(at - failure) <= BESIDE]
            found = stated if len({sign.facts[kind] for _, sign in stated}) == 1 else beside
            blamed = ("error", "warning")
            found.sort(key=lambda each: self.log.messages[each[0]].severity not in blamed)
        return found[0][1].facts[kind] if found else None


def _can_be(kind: str, path: str) -> bool:
    """A file that was cut short, or given in another's place, must not be passed on."""
    name = PureWindowsPath(path).name.lower() if path and "..." not in path else ""
    if kind in ("model", "engine"):
        return name.endswith(".onnx") == (kind == "model") and "." in name
    return bool(re.search(r"\.[a-z]", name) if kind in ("config", "log", "plugin") else name)


@cache
def _as_typed(default: str) -> CommandLine:
    return CommandLine(shells.split(default, "sh"))


def phases_of(message: Message) -> list[Phase]:
    """Those that a message is a sign of, the latest first."""
    return [phase for phase in reversed(PHASES) if message.signs and message.means(phase)]


def _may_be_pytorchs(producer: str) -> bool:
    """Tools that edit a model put their own name on it, so only another framework's name tells."""
    return not producer.lower().startswith(("tf2onnx", "keras", "paddle", "skl2onnx", "mxnet"))
