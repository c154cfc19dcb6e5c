"""Words for shared libraries, headers and programs."""

from pathlib import Path

from trt_triage.advise.observed.files import WHAT
from trt_triage.advise.observed.terms import Explanation, Terms, cure, explain
from trt_triage.catalog.helpers import listed
from trt_triage.catalog.pattern import FixTemplate
from trt_triage.probes.library import (
    DamagedWheel,
    Lack,
    LibraryElsewhere,
    LinkedToOtherRelease,
    MissingLibraries,
    NotALibrary,
)
from trt_triage.probes.library_copies import Copies
from trt_triage.probes.machine import nvidia
from trt_triage.probes.machine.binaries import is_tensorrt, source_names, stem_and_major
from trt_triage.probes.machine.providers import debian_package
from trt_triage.probes.plugin import PluginLibrary
from trt_triage.probes.toolkit_file import ToolkitFile
from trt_triage.report import Fix

_NAMES = {"cudnn": "cuDNN", "cublas": "cuBLAS", "cudart": "CUDA", "nv": "TensorRT"}
_VARIABLES = {"program": "PATH", "header": "CPATH", "link": "LIBRARY_PATH"}


def _product(library: str) -> str:
    stem = stem_and_major(library)[0]
    return next(
        (n for start, n in _NAMES.items() if stem.startswith(start) and stem != "nvrtc"), stem
    )


@explain.register
def _missing(fact: MissingLibraries, terms: Terms) -> Explanation:
    who = fact.binary.name if fact.binary else "The program"
    who = "TensorRT" if who.startswith("tensorrt") else who
    names = listed([lack.name for lack in fact.lacks])
    one = len(fact.lacks) == 1
    absent = [lack for lack in fact.lacks if not lack.found]
    said = Explanation([f"{who} needs {names}, which the loader does not find."])
    said.facts += _whereabouts(fact.lacks, terms)
    if fact.companion:
        said.facts.append(f"The CUDA provider, which it uses, also lacks {listed(fact.companion)}.")
    if not absent:
        what = f"{names} is" if one else f"The libraries that {who} needs are"
        said.title = f"{what} installed, but not on the library path"
        said.cause = "Installing a library does not tell the loader where it is."
    elif other := _in_other_version(absent):
        here, needed = (stem_and_major(n)[1] for n in (Path(other.other or "").name, other.name))
        product = _product(other.name)
        said.title = f"{product} {here} is installed, and {who} needs {product} {needed}"
        said.cause = "A library's major version is part of its name, and no other can stand in."
    else:
        count = (
            f"{len(absent)} libraries that are"
            if len(absent) > 1
            else f"{absent[0].name}, which is"
        )
        said.title = f"{who} needs {count} not installed"
        said.cause = (
            "The loader stops at the first library that it lacks, so the log names only one."
        )
        said.cause *= not one
    said.fix = _get_libraries(fact, terms)
    return said


def _in_other_version(absent: list[Lack]) -> Lack | None:
    """The one to name, where a wrong version is the heart of the matter."""
    others = [lack for lack in absent if lack.other]
    tensorrt = [lack for lack in others if is_tensorrt(lack.name)]
    return next(iter(tensorrt or others * (2 * len(others) >= len(absent))), None)


def _whereabouts(lacks: list[Lack], terms: Terms) -> list[str]:
    by_folder: dict[Path, list[str]] = {}
    for lack in lacks:
        if lack.found:
            by_folder.setdefault(lack.found.parent, []).append(lack.name)
    facts = [
        f"{listed(names)} {'is' if len(names) == 1 else 'are'} in {terms.path(folder)}."
        for folder, names in by_folder.items()
    ]
    if len(by_folder) > 2 and all(lack.found for lack in lacks):
        facts = [f"All of them are here, in {len(by_folder)} folders."]
    if others := [terms.path(lack.other) for lack in lacks if lack.other]:
        facts.append(f"What is here is {listed(others[:2])}.")
    return facts or [
        f"{'It is in none' if len(lacks) == 1 else 'None is in any'} of the usual places."
    ]


def _get_libraries(fact: MissingLibraries, terms: Terms) -> Fix | None:
    target: list[str | Path] = ["--no-deps", "--target", fact.aside] if fact.aside else []
    commands, left = [], fact.unprovided
    if nvidia.l4t() and (fact.install or left):
        return cure("Install JetPack's libraries", "sudo apt-get install nvidia-jetpack")
    if fact.install:
        commands.append(terms.pip("install", *target, *map(str, fact.install)))
    packages = {name: debian_package(name, fact.cuda) for name in left}
    if any(packages.values()) and terms.machine.which("apt-get"):
        found = dict.fromkeys(filter(None, packages.values()))
        commands.append(terms.line("sudo", "apt-get", "install", *found))
        left = [name for name in left if not packages[name]]
    steps = ["install what is missing"] * bool(commands)
    if fact.folders:
        commands.append(terms.prepend(terms.library_variable, fact.folders))
        steps.append(f"put the folder{'s' * (len(fact.folders) > 1)} on the library path")
    details = [
        "The separate folder keeps the version that another package needs." * bool(fact.aside),
        "apt has them once NVIDIA's repository is added." * (left != fact.unprovided),
        f"That still leaves {listed(left)} to install." * bool(left),
    ]
    if not commands:
        return None
    return cure(
        ", and ".join(steps).capitalize(), *commands, detail=" ".join(filter(None, details))
    )


@explain.register
def _linked(fact: LinkedToOtherRelease, terms: Terms) -> Explanation:
    old, new = (stem_and_major(name)[1] for name in (fact.needs, fact.installed.name))
    return Explanation(
        [
            f"{terms.path(fact.binary)} needs {fact.needs}, which is in none of the usual places.",
            f"What is here is {terms.path(fact.installed)}.",
        ],
        f"{fact.binary.name} was linked against TensorRT {old}, and only TensorRT {new} is here",
        "Code that is compiled for one major version does not run with another.",
        cure(
            f"Compile it again, against TensorRT {new}",
            _rebuild(fact, terms),
            detail=f"Keep your own compiler flags, and use TensorRT {new}'s headers.",
        ),
    )


def _rebuild(fact: LinkedToOtherRelease, terms: Terms) -> str | None:
    """By the project's own build files, or else from the sources that the library names."""
    nearby, folder = terms.machine.nearby, fact.binary.parent
    for build in (folder, folder.parent):
        if (build / "CMakeCache.txt").is_file():
            search = f"-DCMAKE_LIBRARY_PATH={fact.installed.parent}"
            configure = terms.line("cmake", "-U", "*[Nn][Vv][Ii][Nn]*", search, build)
            return f"{configure}\n{terms.line('cmake', '--build', build, '--clean-first')}"
        if (build / "Makefile").is_file():
            return terms.line("make", "-B", "-C", build)
    names = source_names(fact.binary)
    sources = [path for path in nearby if path.name in names]
    if not names or len(sources) != len(names) or ".so" not in fact.binary.suffixes:
        return None
    compiler = "cc" if all(path.suffix == ".c" for path in sources) else "c++"
    return terms.line(compiler, "-shared", "-fPIC", *sources, fact.installed, "-o", fact.binary)


@explain.register
def _damaged(fact: DamagedWheel, terms: Terms) -> Explanation:
    wheel, state = fact.wheel, "damaged" if fact.file.exists() else "gone"
    again = terms.pip("install", "--force-reinstall", "--no-deps", f"{wheel.name}=={wheel.version}")
    return Explanation(
        [f"{wheel} installed {terms.path(fact.file)}, and that file is {state}."],
        f"The installation of {wheel.name} is broken: {fact.file.name} is {state}",
        "Uninstalling a wheel that shared its folder does that, and so does a full disk.",
        cure("Install it again", again),
    )


@explain.register
def _not_a_library(fact: NotALibrary, terms: Terms) -> Explanation:
    contents = fact.contents
    what = "damaged, or not a library" if contents.kind == "unknown" else WHAT[contents.kind]
    return Explanation(
        [f"{terms.path(contents.path)} has {contents.size:,} bytes, and is {what}."],
        f"{contents.path.name} is {what}",
        "The file is there, but it is not one that the loader can use.",
        fix=None if contents.kind == "lfs-pointer" else cure("Build or copy the library again"),
        remedy=FixTemplate(remedy="fetch-lfs-files") if contents.kind == "lfs-pointer" else None,
    )


@explain.register
def _elsewhere(fact: LibraryElsewhere, terms: Terms) -> Explanation:
    machine, bare = terms.machine, fact.asked == fact.found.name
    named = next((path for path in machine.named if path.name == fact.found.name), None)
    command = terms.replacing(named, fact.found) if named and named != fact.found else None
    if bare and not command:
        fix = cure(
            "Put its folder on the library path",
            terms.prepend(terms.library_variable, [fact.found.parent]),
        )
    else:
        fix = cure(f"Load it as {fact.found}", command)
    return Explanation(
        [f"It is {terms.path(fact.found)}, in a folder that the loader does not search."],
        f"{fact.found.name} is in another folder than it was looked for in",
        "A name with no folder is looked up on the library path, and not in the current folder."
        * bare
        or "The path that was given does not lead to the file.",
        fix,
    )


@explain.register
def _copies(fact: Copies, terms: Terms) -> Explanation:
    first, *hidden = (f"{v} in {terms.path(folder)}" for v, folder in (fact.loaded, *fact.hidden))
    facts = [f"{fact.name} is loaded as {first}, which hides {listed(hidden)}."]
    if fact.newest == fact.loaded:
        return Explanation(facts, status="unknown")
    version, folder = fact.newest
    fix = cure(
        f"Put {version} first on the library path", terms.prepend("LD_LIBRARY_PATH", [folder])
    )
    return Explanation(facts, fix=fix, status="unknown")


@explain.register
def _toolkit_file(fact: ToolkitFile, terms: Terms) -> Explanation:
    if not fact.folder:
        return Explanation([f"{fact.name} is in none of the usual places."], status="unknown")
    variable = _VARIABLES[fact.use]
    if fact.use == "header" and terms.shell != "sh":
        variable = "INCLUDE"
    commands = [terms.prepend(variable, [fact.folder])]
    if fact.use == "link":
        commands.append(terms.prepend("CMAKE_LIBRARY_PATH", [fact.folder]))
    return Explanation(
        [f"{fact.name} is in {terms.path(fact.folder)}."],
        f"{fact.name} is installed, but its folder is not searched",
        fix=cure("Add that folder to the search", *commands),
    )


@explain.register
def _plugin(fact: PluginLibrary, terms: Terms) -> Explanation:
    return Explanation(
        [f"{terms.path(fact.library)} links TensorRT and holds the name {fact.plugin}."],
        remedy=FixTemplate(remedy="load-plugin"),
        files={"plugin": str(fact.library)},
        status="unknown",
    )
