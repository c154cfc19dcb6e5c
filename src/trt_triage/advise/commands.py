"""The user's own command, corrected."""

from collections.abc import Sequence
from typing import NamedTuple

from trt_triage import shells
from trt_triage.advise.files import stock_names
from trt_triage.catalog import Catalog
from trt_triage.catalog.helpers import STOCK_INPUT, shape_flags
from trt_triage.catalog.kb import KnowledgeBase
from trt_triage.catalog.remedy import Way
from trt_triage.command_line import CommandLine
from trt_triage.errors import InputError
from trt_triage.log.facts import command_flags
from trt_triage.report import Environment
from trt_triage.shapes import SHAPE_FLAGS, ShapeRange, profile_from_flags

TRTEXEC, TRTEXEC_BUILD = "trtexec", "trtexec-build"
_SHAPE_FLAGS = [f"--{name}" for name in SHAPE_FLAGS]
_REPEATABLE = ("--plugins", "--staticPlugins", "--dynamicPlugins", "--setPluginsToSerialize")


class Edited(NamedTuple):
    words: list[str]
    program: str
    first: list[str]
    """A command to run before it, if the release needs one."""

    def is_in(self, environment: Environment) -> bool:
        """The log shows this very command, but for the order of its flags."""
        return sorted(self.words) in map(sorted, environment.commands.values())


def edit_command(
    way: Way, flags: Sequence[str], environment: Environment, catalog: Catalog
) -> Edited | None:
    """None where there is no command that these flags can be put into whole."""
    if not (way.edit or way.flags):
        return None
    shown = [name for name in way.edit or [TRTEXEC_BUILD] if name in environment.commands]
    if not (shown or way.edit):
        return None
    name = (shown or way.edit[-1:])[0]
    command = catalog.commands[name][1]
    if shown:
        line = CommandLine(environment.commands[name])
    else:
        line = _with_own_files(command.default, environment)
    line = line.without(way.drop)
    if command.program != TRTEXEC:
        return Edited(line.setting(flags).words, command.program, [])
    try:
        line = _set_in_trtexec(line, flags, environment)
    except InputError:
        return None
    version = None if environment.rtx else environment.tensorrt
    return for_release(line, version, catalog.kb) if version else Edited(line.words, TRTEXEC, [])


def _with_own_files(default: str, environment: Environment) -> CommandLine:
    names = stock_names(environment.files)
    parts = (word.rpartition("=") for word in shells.split(default, "sh"))
    return CommandLine(flag + equals + names.get(value, value) for flag, equals, value in parts)


def _set_in_trtexec(line: CommandLine, flags: Sequence[str], env: Environment) -> CommandLine:
    """Raises InputError where the shapes would not be whole."""
    added = CommandLine(flags)
    if pools := added.value("--memPoolSize"):  # One flag holds the size of every pool.
        both = f"{line.value('--memPoolSize') or pools},{pools}".split(",")
        merged = {pool.partition(":")[0]: pool for pool in both}
        added = added.setting([f"--memPoolSize={','.join(merged.values())}"])
    if any(map(added.has, _SHAPE_FLAGS)):
        if line.has("--profile"):
            raise InputError("the command has several profiles")
        added = CommandLine([*added.without(_SHAPE_FLAGS).words, *_whole_shapes(added, env)])
        line = line.without(flag for flag in _SHAPE_FLAGS if not added.has(flag))
    return line.setting(added.words, _REPEATABLE)


def _whole_shapes(added: CommandLine, environment: Environment) -> list[str]:
    """The new shapes, and those of every input that they do not name."""
    new = profile_from_flags(command_flags(added.words))
    known = {name: ShapeRange(*[shape] * 3) for name, shape in environment.made_up_shapes.items()}
    known |= {name: ShapeRange(*shapes) for name, shapes in environment.shapes.items()}
    if known and STOCK_INPUT in new.keys() - known.keys():
        raise InputError("these shapes are only an example")
    if known.keys() <= new.keys():
        return [word for word in added.words if word.partition("=")[0] in _SHAPE_FLAGS]
    return shape_flags(known | new)


def for_release(line: CommandLine, version: str, kb: KnowledgeBase) -> Edited:
    """Where a precision flag is gone, the model is converted first and that is built."""
    gone = [flag for flag in map(kb.flag, line.flags) if flag and not flag.exists(version)]
    line = CommandLine(kb.corrected_command(line.words, version))
    conversion = kb.conversion([flag.name for flag in gone])
    if not (conversion and (model := line.value("--onnx"))):
        return Edited(line.words, TRTEXEC, [])
    convert = CommandLine(shells.split(conversion, "sh"))
    output = model.removesuffix(".onnx") + str(convert.value("--output_path")).removeprefix("model")
    convert = convert.setting(["--onnx_path", model, "--output_path", output])
    return Edited(line.setting([f"--onnx={output}"]).words, TRTEXEC, convert.words)
