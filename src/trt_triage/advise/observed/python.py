"""Words for a Python environment: its wheels, and what `import` finds."""

from trt_triage.advise.observed.terms import Explanation, Terms, cure, explain, unused
from trt_triage.catalog.helpers import listed
from trt_triage.probes.machine import nvidia
from trt_triage.probes.machine.machine import TENSORRT_WHEEL
from trt_triage.probes.machine.process import is_python
from trt_triage.probes.module import ForOtherPython, NotInstalled, Remains, Shadowed
from trt_triage.probes.onnxruntime import GPU, OtherBuild
from trt_triage.probes.pytorch import OtherTorch
from trt_triage.probes.release import NameInRelease
from trt_triage.probes.wheels import MixedCuda, UnpairedBindings
from trt_triage.report import Fix
from trt_triage.versions import shorten


@explain.register
def _unpaired(fact: UnpairedBindings, terms: Terms) -> Explanation:
    bindings, libraries = fact.bindings, fact.libraries
    if libraries:
        parts = 3 if shorten(bindings.version, 2) == shorten(libraries.version, 2) else 2
        ours, theirs = (shorten(wheel.version, parts) for wheel in (bindings, libraries))
        title = f"TensorRT's bindings are {ours}, and its libraries {theirs}"
        facts = [f"{bindings} is installed beside {libraries}."]
    else:
        title = "TensorRT's bindings are installed without its libraries"
        facts = [f"{bindings} is installed, and {fact.requirement.partition('=')[0]} is not."]
    facts += [f"The bindings lack {listed(fact.lacks)}."] * bool(fact.lacks)
    index = ["--extra-index-url", "https://pypi.nvidia.com"] * ("-cu" not in bindings.name)
    return Explanation(
        facts,
        title,
        "They come as two wheels, which must be of one release, and neither requires the other.",
        cure(
            "Install the libraries of the bindings' release",
            terms.pip("install", *index, fact.requirement),
        ),
    )


@explain.register
def _mixed(fact: MixedCuda, terms: Terms) -> Explanation:
    kept = [f"{wheel.name}=={wheel.version}" for wheel in fact.keep]
    return Explanation(
        [f"Installed together are {listed([str(wheel) for wheel in fact.wheels])}."],
        "TensorRT's wheels for two versions of CUDA are installed over each other",
        "They write the same files, so the last one installed wins.",
        cure(
            "Remove them all, and install one set",
            terms.pip("uninstall", *(wheel.name for wheel in fact.wheels)),
            terms.pip("install", *kept),
        ),
    )


@explain.register
def _shadowed(fact: Shadowed, terms: Terms) -> Explanation:
    new = unused(fact.by.with_name(f"my_{fact.by.name}"))
    real = f", and not {terms.path(fact.real)}" if fact.real else ""
    return Explanation(
        [f"`import {fact.module}` finds {terms.path(fact.by)}{real}."],
        f"Your own {fact.by.name} hides the {fact.module} package",
        "Python looks beside the script, and on PYTHONPATH, before it looks in site-packages.",
        cure("Rename it", terms.move(fact.by, new)),
    )


@explain.register
def _remains(fact: Remains, terms: Terms) -> Explanation:
    return Explanation(
        [f"`import {fact.module}` finds {terms.path(fact.folder)}, a folder with no __init__.py."],
        f"{fact.module} is not installed, and an empty package stands in its place",
        "Python imports any folder of that name, such as the one that an uninstall left behind.",
        _install(fact.module, terms, "--force-reinstall"),
    )


@explain.register
def _not_installed(fact: NotInstalled, terms: Terms) -> Explanation:
    python = fact.interpreter
    facts = [f"{terms.path(python.program)} (Python {python.version}) has no {fact.module}."]
    said = Explanation(facts, fix=_install(fact.module, terms))
    if fact.parts:
        facts.append(f"It has {listed([str(wheel) for wheel in fact.parts])}.")
    if fact.system and not fact.parts:
        facts.append(f"The system's is {fact.system}.")
        link = terms.line("ln", "-s", fact.system, python.site)
        said.fix = cure("Let this environment see the system's package", link)
    elif fact.elsewhere and not fact.parts:
        facts.append(f"{terms.path(fact.elsewhere)} has it.")
        command = terms.machine.process.command
        if command and is_python(command[0]):
            said.title = f"This Python has no {fact.module}, and another one here does"
            said.fix = cure("Run it with that Python", terms.line(fact.elsewhere, *command[1:]))
    return said


def _install(module: str, terms: Terms, *options: str) -> Fix | None:
    """TensorRT's missing wheel, of the release and CUDA of those that are there."""
    own = TENSORRT_WHEEL.fullmatch(module.replace("_", "-"))
    if not own or nvidia.l4t():
        return None
    family, part = own["family"], f"-{own['part']}" * bool(own["part"])
    for wheel, parts in terms.machine.tensorrt_wheels:
        if parts["family"] == family and parts["cuda"]:
            wanted = f"{family}-cu{parts['cuda']}{part}=={wheel.version}"
            return cure("Install the wheel that is missing", terms.pip("install", *options, wanted))
    if module != "tensorrt":
        return None
    drivers = [device.driver for device in terms.machine.devices]
    wanted = f"tensorrt-cu{11 if 11 in map(nvidia.newest_cuda, drivers) else 12}<11"
    return cure("Install TensorRT into this Python", terms.pip("install", *options, wanted))


@explain.register
def _other_python(fact: ForOtherPython, terms: Terms) -> Explanation:
    wheel, python = fact.wheel, fact.interpreter
    again = terms.pip("install", "--force-reinstall", "--no-deps", f"{wheel.name}=={wheel.version}")
    return Explanation(
        [f"{wheel} in {terms.path(wheel.site)} is for Python {wheel.python}."],
        f"TensorRT's bindings are for Python {wheel.python}, and this is Python {python.version}",
        fix=cure("Install the bindings for this Python", again)
        if wheel.site == python.site
        else cure(f"Run it with Python {wheel.python}, or take that folder off PYTHONPATH"),
    )


@explain.register
def _other_build(fact: OtherBuild, terms: Terms) -> Explanation:
    gpu = fact.gpu
    lost = f", which has overwritten {gpu}" if gpu else f", and {GPU} is not installed"
    return Explanation(
        [f"The files of the onnxruntime package are those of {fact.owner}{lost}."],
        f"{fact.owner.name} has overwritten {GPU}"
        if gpu
        else f"{fact.owner.name} is installed, not {GPU}",
        f"All of ONNX Runtime's builds install the same files, and only {GPU} has TensorRT.",
        cure(
            "Keep only the GPU build",
            terms.pip("uninstall", *(wheel.name for wheel in fact.builds)),
            terms.pip("install", f"{GPU}=={gpu.version}" if gpu else GPU),
        ),
    )


@explain.register
def _other_torch(fact: OtherTorch, terms: Terms) -> Explanation:
    return Explanation(
        [f"{fact.wheel} requires torch{fact.wants}, and {fact.torch} is installed."],
        f"{fact.wheel} was built for another PyTorch than {fact.torch.version}",
        fix=cure(
            "Install the PyTorch that it was built for", terms.pip("install", f"torch{fact.wants}")
        ),
    )


@explain.register
def _name_in_release(fact: NameInRelease, terms: Terms) -> Explanation:
    name, release = fact.name, fact.release
    has = f"{terms.path(release.where) if release.where else 'It'} has TensorRT {release.version}"
    if name.exists(release.version):
        return Explanation([f"{has}, which does have {name.name}."], status="unknown")
    return Explanation([f"{has}, and {name.name} is only in {name.versions}."])
