"""Words for the driver, the GPUs, memory and disks."""

from trt_triage.advise.observed.terms import Explanation, Terms, cure, explain
from trt_triage.catalog.helpers import listed, size
from trt_triage.probes.driver import LIBRARY, NoDriver, OldDriver, OtherKernelDriver, StubDriver
from trt_triage.probes.gpu import BuiltForOtherGpu, GpuLacksPrecision, GpuOutsideRelease, Gpus
from trt_triage.probes.gpu_memory import GpuMemory
from trt_triage.probes.host_memory import HostMemory
from trt_triage.probes.machine.nvidia import FIRST_DRIVER, Device
from trt_triage.probes.oom_killer import OomKills
from trt_triage.probes.visible_devices import HiddenDevices
from trt_triage.report import Fix


@explain.register
def _no_driver(fact: NoDriver, terms: Terms) -> Explanation:
    facts = [f"The driver's library, {LIBRARY}, is not installed."]
    title, fix = "There is no NVIDIA driver", cure("Install NVIDIA's driver, and restart")
    if fact.has_gpu is False:
        facts.append("No NVIDIA device is on the PCI bus.")
        title, fix = "This machine has no NVIDIA GPU", cure("Run it on a machine that has one")
    elif fact.in_container:
        title = "This container was started without the GPU"
        fix = cure("Start it again with `--gpus all`, or on a Jetson with `--runtime nvidia`")
    elif terms.machine.which("ubuntu-drivers"):
        fix.command = "sudo ubuntu-drivers install"
    cause = "TensorRT needs the driver and a GPU, and CUDA reports a missing driver as an old one."
    return Explanation(facts, title, cause, fix)


def _without_folder_of(fact: StubDriver | OtherKernelDriver, terms: Terms) -> Fix | None:
    folders = terms.machine.loader.library_path
    if fact.library.parent not in folders:
        return None
    rest = ":".join(str(folder) for folder in folders if folder != fact.library.parent)
    command = terms.line("export", f"LD_LIBRARY_PATH={rest}") if rest else "unset LD_LIBRARY_PATH"
    return cure("Take that folder off the library path", command)


@explain.register
def _stub(fact: StubDriver, terms: Terms) -> Explanation:
    return Explanation(
        [f"The loader takes {terms.path(fact.library)} for the driver."],
        "The CUDA toolkit's stub is loaded in place of the driver",
        "The libraries in `stubs` are only for linking, and every call to them fails.",
        _without_folder_of(fact, terms),
    )


@explain.register
def _other_kernel(fact: OtherKernelDriver, terms: Terms) -> Explanation:
    return Explanation(
        [f"{fact.library} is {fact.version}, and the kernel has loaded {fact.kernel}."],
        f"The driver's library is {fact.version}, and its kernel module {fact.kernel}",
        "They must be the same. After an upgrade the old module stays loaded until a restart.",
        _without_folder_of(fact, terms) or cure("Restart the machine", "sudo reboot"),
    )


@explain.register
def _old_driver(fact: OldDriver, terms: Terms) -> Explanation:
    first = FIRST_DRIVER.get(fact.needed)
    newer = f"driver {first} or later" if first else "a newer driver"
    fix = cure(f"Install {newer}")
    if fact.wheels and fact.supported >= 12:
        old, new = f"-cu{fact.needed}", f"-cu{fact.supported}"
        wanted = (f"{wheel.name.replace(old, new)}=={wheel.version}" for wheel in fact.wheels)
        meta = ["tensorrt"] * ("tensorrt" in terms.machine.wheels)
        fix = cure(
            f"Install the same TensorRT for CUDA {fact.supported}",
            terms.pip("uninstall", *meta, *(wheel.name for wheel in fact.wheels)),
            terms.pip("install", *wanted),
        )
    user = str(fact.wheels[0]) if fact.wheels else "The program"
    return Explanation(
        [f"{user} is for CUDA {fact.needed}, and the driver stops at CUDA {fact.supported}."],
        f"Driver {fact.version} is too old for a CUDA {fact.needed} build",
        f"CUDA {fact.needed} needs {newer}. PyTorch may still work, as it brings its own CUDA.",
        fix,
    )


@explain.register
def _hidden(fact: HiddenDevices, terms: Terms) -> Explanation:
    unset = {"sh": "unset {}", "cmd": "set {}=", "powershell": "Remove-Item Env:{}"}[terms.shell]
    numbers = f", and the last GPU here is {fact.count - 1}" * bool(fact.count)
    return Explanation(
        [f"CUDA_VISIBLE_DEVICES is {fact.setting or 'empty'}{numbers}."],
        "CUDA_VISIBLE_DEVICES hides every GPU",
        "CUDA sees only the GPUs that this variable lists, counting from 0.",
        cure("Unset it", unset.format("CUDA_VISIBLE_DEVICES")),
    )


def _gpu(device: Device) -> str:
    return f"GPU {device.index} is {device.name}, of compute capability {device.capability}."


@explain.register
def _gpus(fact: Gpus, terms: Terms) -> Explanation:
    return Explanation(list(map(_gpu, fact.devices[:4])), status="unknown")


@explain.register
def _outside(fact: GpuOutsideRelease, terms: Terms) -> Explanation:
    needs = f"It needs TensorRT {fact.releases}, and this is {fact.release}."
    return Explanation([_gpu(fact.device), needs])


@explain.register
def _precision(fact: GpuLacksPrecision, terms: Terms) -> Explanation:
    return Explanation([_gpu(fact.device), f"{fact.precision.upper()} needs {fact.first}."])


@explain.register
def _other_gpu(fact: BuiltForOtherGpu, terms: Terms) -> Explanation:
    if not fact.fitting:
        here = listed(list(dict.fromkeys(f"{d.name} ({d.capability})" for d in fact.devices)))
        return Explanation([f"No GPU has compute capability {fact.built}: there is {here}."])
    return Explanation([_gpu(fact.fitting)], fix=_run_on(fact.fitting, terms), status="unknown")


def _run_on(device: Device, terms: Terms) -> Fix | None:
    """nvidia-smi numbers GPUs by their place on the bus, and CUDA by default does not."""
    choice = f"export CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES={device.index}"
    return cure(f"Run it on GPU {device.index}", choice) if terms.shell == "sh" else None


@explain.register
def _gpu_memory(fact: GpuMemory, terms: Terms) -> Explanation:
    device, requested = fact.device, fact.requested or 0
    said = Explanation([f"{device.name} has {size(device.free)} free of {size(device.total)}."])
    said.status = "confirmed" if requested > device.free else "unknown"
    if requested > device.total:
        said.facts.append(f"{size(requested)} would not fit even with all of it free.")
    elif fact.freer:
        said.facts.append(f"GPU {fact.freer.index} has {size(fact.freer.free)} free.")
        said.fix = _run_on(fact.freer, terms)
    return said


def memory_fact(memory: HostMemory) -> str:
    limit = f", and this container may use {size(memory.limit)}" if memory.limit else ""
    swap = f"{size(memory.swap)} of swap" if memory.swap else "no swap"
    return f"{size(memory.available)} of {size(memory.total)} of RAM is free, with {swap}{limit}."


@explain.register
def _host_memory(fact: HostMemory, terms: Terms) -> Explanation:
    return Explanation([memory_fact(fact)], status="unknown")


@explain.register
def _oom_kills(fact: OomKills, terms: Terms) -> Explanation:
    if fact.count:
        facts = ["The kernel killed a process for memory during the run.", memory_fact(fact.memory)]
        return Explanation(facts, "The process was killed for running out of RAM")
    return Explanation(
        ["The kernel killed nothing for memory during the run."],
        "The process was killed by another program",
        "A scheduler's limit, `timeout`, `kill -9` or a daemon such as systemd-oomd sent SIGKILL.",
        cure("See who sent it", "journalctl --since -10min | grep -i kill").model_copy(
            update={"kind": "diagnostic"}
        ),
        status="ruled-out",
    )
