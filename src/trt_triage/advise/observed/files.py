"""Words for engines, models and the files that a program writes."""

from pathlib import Path

from trt_triage.advise.observed.terms import Explanation, Terms, cure, explain, unused
from trt_triage.catalog.helpers import size
from trt_triage.catalog.pattern import FixTemplate
from trt_triage.probes.bare_file import BareFile
from trt_triage.probes.engine_file import EngineFile
from trt_triage.probes.machine.contents import Contents, Kind
from trt_triage.probes.machine.inputs import MissingFile
from trt_triage.probes.model_file import ModelFile, Unreadable
from trt_triage.probes.output_file import FULL, DiskSpace, Unwritable
from trt_triage.probes.weights_file import WeightsFile
from trt_triage.report import Fix
from trt_triage.versions import is_rtx

WHAT: dict[Kind, str] = {
    "engine": "a TensorRT engine",
    "old-engine": "a TensorRT engine",
    "onnx": "an ONNX model",
    "empty": "empty",
    "lfs-pointer": "a Git LFS pointer",
    "zip": "a ZIP archive, such as a PyTorch checkpoint",
    "pickle": "a Python pickle, such as an old PyTorch checkpoint",
    "web-page": "a web page",
    "unknown": "of no known kind",
}
_WHY: dict[Kind, str] = {
    "empty": "Whatever wrote it made the file, and then failed or was stopped.",
    "lfs-pointer": "It was cloned or downloaded without Git LFS, which holds the real file.",
    "web-page": "A download saved the page that shows the file, and not the file.",
}
_BY_CONTENT = "TensorRT goes by what a file holds, whatever it is called."
_CUT_SHORT = "A copy, a download or a save stopped early."
_REBUILD = FixTemplate(remedy="rebuild-engine")


def _release(version: str | None) -> str:
    return f"TensorRT{'-RTX' * is_rtx(version)} {version}"


def header_fact(contents: Contents, terms: Terms) -> str:
    path = terms.path(contents.path)
    if contents.kind == "old-engine":
        return f"{path} starts like an engine, but its header has a layout that is not known."
    if contents.kind == "lfs-pointer" and contents.expected:
        return f"{path} is {contents.size} bytes of text that point to {contents.expected:,} bytes."
    if contents.kind == "empty":
        return f"{path} has 0 bytes."
    if contents.kind not in ("engine", "onnx") or not contents.expected:
        return f"{path} has {contents.size:,} bytes, and its first ones are {_like(contents)}."
    built = f"was built by {_release(contents.release)}" if contents.release else "is an ONNX model"
    if contents.size < contents.expected:
        held = f"{contents.size:,} of the {contents.expected:,} bytes"
        return f"{path} {built}, and has {held} that its header counts."
    extra = contents.size - contents.expected
    return f"{path} {built}, and " + (
        f"has {extra:,} bytes after its end." if extra else f"is whole ({contents.size:,} bytes)."
    )


def _like(contents: Contents) -> str:
    return WHAT["unknown"] if contents.kind == "unknown" else f"those of {WHAT[contents.kind]}"


def _wrong_kind(contents: Contents, wanted: str, terms: Terms) -> Explanation:
    name, kind = contents.path.name, contents.kind
    title = f"{name} is {WHAT[kind]}" + f", not {wanted}" * (kind != "empty")
    said = Explanation([header_fact(contents, terms)], title, _WHY.get(kind, _BY_CONTENT))
    if kind == "lfs-pointer" and any((up / ".git").exists() for up in contents.path.parents):
        folder = ["-C", terms.path(contents.path.parent)] * (
            contents.path.parent != terms.machine.folder
        )
        lines = (terms.line("git", *folder, "lfs", action) for action in ("install", "pull"))
        said.fix = cure("Fetch the real file", *lines)
    elif kind == "lfs-pointer":
        said.facts.append("It is in no Git repository, so `git lfs pull` cannot fetch it.")
    return said


@explain.register
def _engine(fact: EngineFile, terms: Terms) -> Explanation:
    contents, name = fact.contents, fact.contents.path.name
    said = Explanation([header_fact(contents, terms)], remedy=_REBUILD)
    if contents.kind == "onnx":
        said = _wrong_kind(contents, "an engine", terms)
        said.remedy = FixTemplate(
            remedy="rebuild-engine", summary="Build an engine from it, and load that"
        )
        new = unused(contents.path.with_suffix(".engine"))
        said.files = {"model": terms.path(contents.path), "engine": terms.path(new)}
        return said
    if not fact.is_faulty:
        return _sound_engine(fact, terms)
    if contents.kind not in ("engine", "old-engine"):
        said = _wrong_kind(contents, "an engine", terms)
        said.remedy = None if said.fix else _REBUILD
    elif contents.size < (contents.expected or 0):
        said.title, said.cause = f"{name} is cut short", _CUT_SHORT
    elif fact.other_release and fact.runtime:
        built, loading = _release(contents.release), _release(fact.runtime.version)
        said.title = f"{name} was built by {built}, and this is {loading}"
        said.cause = "Unless it was built to be version-compatible, only that release can load it."
        said.facts += [f"{terms.path(at)} has {loading}." for at in [fact.runtime.where] if at]
    else:
        whose = "Ultralytics'" if contents.ultralytics else "a wrapper's"
        said.title = f"{name} has {whose} JSON header in front of the engine"
        said.cause = (
            "Only the program that wrote it skips that header. TensorRT reads it as the engine."
        )
        said.facts.insert(0, f"The engine starts after {contents.prefix:,} bytes of header.")
        said.fix, said.remedy = _cut_prefix(contents, terms), None
    if said.remedy and fact.builder and (python := terms.machine.interpreter):
        said.fix = cure(
            "Build it again, with this TensorRT", terms.line(python.program, *fact.builder)
        )
    said.files = {"engine": terms.path(contents.path)}
    said.files |= {"model": terms.path(fact.model)} if fact.model else {}
    return said


def _sound_engine(fact: EngineFile, terms: Terms) -> Explanation:
    said = Explanation([header_fact(fact.contents, terms)], status="unknown")
    if fact.contents.is_whole and fact.runtime and not fact.contents.prefix:
        said.status, said.title = (
            "ruled-out",
            f"{fact.contents.path.name} is sound, so the fault is in how it is loaded",
        )
        said.facts.append(f"{_release(fact.runtime.version)} is installed.")
        said.cause = (
            "Most likely the program does not hand TensorRT all of the file's bytes unchanged. "
            "Or it reads another file, or loads another copy of TensorRT."
        )
        said.fix = cure("Read the file whole, in binary mode, and pass its exact size")
    return said


def _cut_prefix(contents: Contents, terms: Terms) -> Fix:
    path = contents.path
    kept = unused(path.with_name(f"{path.stem}.wrapped{path.suffix}"))
    if terms.shell == "sh":
        cut = f"{terms.line('tail', '-c', f'+{contents.prefix + 1}', kept)} > {terms.line(path)}"
    else:
        copy = f"open(sys.argv[2], 'wb').write(open(sys.argv[1], 'rb').read()[{contents.prefix}:])"
        cut = terms.line("python", "-c", f"import sys; {copy}", kept, path)
    detail = f"{kept.name} keeps the original, for the program that reads its header."
    return cure("Cut the header off", f"{terms.move(path, kept)} && {cut}", detail=detail)


@explain.register
def _model(fact: ModelFile, terms: Terms) -> Explanation:
    contents = fact.contents
    facts = [header_fact(contents, terms)]
    if contents.kind == "onnx" and contents.size < (contents.expected or 0):
        fix = cure("Copy, download or export it again")
        return Explanation(facts, f"{contents.path.name} is cut short", _CUT_SHORT, fix)
    if contents.kind in ("onnx", "unknown"):
        return Explanation(facts, status="unknown")
    said = _wrong_kind(contents, "an ONNX model", terms)
    if contents.kind in ("zip", "pickle"):
        said.fix = cure("Export the model with `torch.onnx.export`, and give TensorRT that file")
    elif contents.kind in ("engine", "old-engine"):
        command = terms.machine.process.command
        loading = [
            word.replace("--onnx=", "--loadEngine=")
            for word in command
            if not word.startswith("--save")
        ]
        said.fix = cure(
            "Load it as an engine",
            terms.line(*loading) if terms.machine.process.name == "trtexec" else None,
        )
    else:
        said.fix = said.fix or cure("Download or export the real file")
    return said


@explain.register
def _missing(fact: MissingFile, terms: Terms) -> Explanation:
    path = terms.path(fact.path)
    said = Explanation(
        [f"There is no {path}, seen from {terms.machine.folder}."], f"{path} does not exist"
    )
    if fact.near:
        near = terms.path(fact.near)
        said.facts.append(f"There is {near}.")
        said.title += f", and {near} does"
        said.cause = "The name or the folder is probably mistyped."
        said.fix = cure(f"Use {near}", terms.replacing(fact.path, fact.near))
    return said


@explain.register
def _weights(fact: WeightsFile, terms: Terms) -> Explanation:
    model, folder = terms.path(fact.model), fact.model.parent
    if not fact.found:
        fix = cure(f"Copy {fact.name} from where the model was exported, or export it again")
        title, cause = f"{model} came without its weights", "They are in a file of their own."
        return Explanation([f"There is no {fact.name} beside {model}."], title, cause, fix)
    if fact.found.parent == folder:
        cause = "The file is in its place, so the parser was probably not told the model's folder."
        return Explanation([f"{fact.name} is beside {model}."], cause=cause, status="unknown")
    return Explanation(
        [f"It is {terms.path(fact.found)}, and the model is {model}."],
        f"{fact.name} is not beside the model",
        "The parser looks for a model's weights in the folder of the ONNX file.",
        cure("Move it there", terms.move(fact.found, folder / fact.name)),
    )


@explain.register
def _unreadable(fact: Unreadable, terms: Terms) -> Explanation:
    return Explanation(
        [f"{terms.path(fact.path)} exists, and this user may not read it."],
        f"This user may not read {fact.path.name}",
        "A file that a container or `sudo` wrote belongs to root.",
        cure("Make it readable", terms.line("sudo", "chmod", "a+r", fact.path)),
    )


@explain.register
def _bare(fact: BareFile, terms: Terms) -> Explanation:
    flag = "--onnx" if fact.is_model else "--loadEngine"
    words = [word for word in terms.machine.process.command if word != flag]
    words[words.index(fact.word, 1)] = f"{flag}={fact.word}"
    what = WHAT["onnx" if fact.is_model else "engine"]
    return Explanation(
        [f"{fact.word} is {what}, and the command has no `{flag}=` in front of it."],
        fix=cure("Name it with its flag", terms.line(*words)),
    )


@explain.register
def _unwritable(fact: Unwritable, terms: Terms) -> Explanation:
    path, folder = terms.path(fact.path), terms.path(fact.path.parent)
    if fact.reason == "no-folder":
        make = terms.line("mkdir", *["-p"] * (terms.shell == "sh"), fact.path.parent)
        title, cause = f"The folder of {path} does not exist", "The program does not make it."
        return Explanation([f"There is no {folder}."], title, cause, cure("Make it", make))
    is_folder = fact.reason == "is-folder"
    home = fact.path if is_folder else Path.home()
    new = unused(home / ("model.engine" if is_folder else fact.path.name))
    problem = f"{path} is a folder" if is_folder else f"This user may not write {path}"
    fix = cure(f"Save it as {terms.path(new)}", terms.replacing(fact.path, new))
    return Explanation([f"{problem}."], problem, "The engine was built, and is lost.", fix)


@explain.register
def _disk(fact: DiskSpace, terms: Terms) -> Explanation:
    facts = [f"The disk of {fact.folder} has {size(fact.free)} free."]
    if fact.free >= FULL:
        return Explanation(facts, status="unknown")
    return Explanation(
        facts, f"The disk of {fact.folder} is full", fix=cure("Free some of it, or write elsewhere")
    )
