"""Runs jobs on the TensorRT of the Python that starts it: `python -u worker.py MARK MODULE...`.

That Python may be the user's, so this file needs only Python 3.6 and the standard library.
A job arrives on stdin as a line of JSON and then the model's bytes. TensorRT's output goes to
stdout and stderr, which the parent reads as one stream; an answer is a line that starts with MARK.
The first MODULE that is installed is used.
"""

import os
import sys

if __name__ == "__main__":
    # A tensorrt.py or json.py in the user's folder, or beside this file, must not be imported.
    _SHADOWING = {os.path.realpath(p) for p in (os.curdir, os.path.dirname(__file__))}
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) not in _SHADOWING]

import ctypes
import importlib.util
import json
import queue
import threading
from contextlib import suppress
from functools import reduce
from operator import mul
from typing import Any, BinaryIO, Dict, List, Tuple

Job = Dict[str, Any]

PR_SET_PDEATHSIG, PR_SET_DUMPABLE, SIGKILL = 1, 4, 9
LARGE_TENSOR, HUGE_NETWORK = 1 << 16, 1 << 28  # In elements.
CONVOLUTION_SETTINGS = "stride_nd dilation_nd pre_padding post_padding padding_mode num_groups"
# External data is looked for beside the model. One sent as bytes must find none of the user's.
NOWHERE = os.path.join(os.devnull, "model.onnx")
PLUGIN_FLAGS = ("plugins", "staticPlugins", "dynamicPlugins")
PRECISIONS = ("fp16", "bf16", "int8", "fp8", "int4", "best")
BUILDER_FLAGS = {
    **{name: name.upper() for name in PRECISIONS},
    "best": "FP16 INT8",
    "allowGPUFallback": "GPU_FALLBACK",
    "allowWeightStreaming": "WEIGHT_STREAMING",
    "directIO": "DIRECT_IO",
    "refit": "REFIT",
    "sparsity=enable": "SPARSE_WEIGHTS",
    "vc": "VERSION_COMPATIBLE",
    "versionCompatible": "VERSION_COMPATIBLE",
}
DLA_POOLS = {
    "dlaSRAM": "DLA_MANAGED_SRAM",
    "dlaLocalDRAM": "DLA_LOCAL_DRAM",
    "dlaGlobalDRAM": "DLA_GLOBAL_DRAM",
}
STATIC_MODEL = (
    "Static model does not take explicit shapes since the shape of inference tensors will be "
    "determined by the model itself"
)


class Failed(Exception):
    """TensorRT refused the job, and has said why."""


class Refused(Exception):
    """trtexec would refuse the shape flags, with this message, before it asks for a build."""


class Unsupported(Exception):
    """This TensorRT cannot be asked to do the job."""


def say(line: str) -> None:
    sys.stdout.buffer.write(line.encode("utf-8", "replace") + b"\n")
    sys.stdout.buffer.flush()


def volume(shape: Tuple[int, ...]) -> int:
    return reduce(mul, shape, 1)


def require(result: Any) -> Any:
    if result is None or result is False:
        raise Failed
    return result


def gpu_name() -> str:
    """The device that TensorRT builds for: the first that CUDA shows."""
    device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    with suppress(OSError):
        cuda = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        cuda.cuInit(0)
        cuda.cuDeviceGet(ctypes.byref(device), 0)
        cuda.cuDeviceGetName(name, len(name), device)
    return name.value.decode() or "GPU"


def has_cudnn() -> bool:
    """TensorRT 8 aborts in the middle of a build if it has cuDNN's loader without the rest."""
    try:
        ctypes.CDLL("cudnn_ops_infer64_8.dll" if os.name == "nt" else "libcudnn_ops_infer.so.8")
    except OSError:
        return False
    return True


class TensorRT:
    def __init__(self, module: str) -> None:
        self.trt = trt = importlib.import_module(module)
        self.rtx = "rtx" in module
        if not hasattr(trt.Builder, "build_serialized_network"):
            raise RuntimeError(f"TensorRT {trt.__version__} is older than 8.0")
        # A logger written in Python would lose any message that is cut inside a UTF-8 character.
        self.logger = trt.Logger(trt.Logger.INFO)
        self.builder = trt.Builder(self.logger)
        trt.init_libnvinfer_plugins(self.logger, "")
        self.libraries: Dict[str, Any] = {}

    def describe(self) -> Dict[str, str]:
        return {
            "name": "tensorrt-rtx" if self.rtx else "tensorrt",
            "version": self.trt.__version__,
            "device": "cpu" if self.rtx else gpu_name(),
        }

    def do(self, job: Job, model: bytes) -> None:
        stage = job["stage"]
        if stage == "load":
            if job["path"]:
                with open(job["path"], "rb") as file:
                    model = file.read()
            self.load(model, job)
            return
        self.load_plugins(job)
        if job["options"] and not (model or job["path"]):
            return
        typed = hasattr(self.trt.NetworkDefinitionCreationFlag, "STRONGLY_TYPED")
        typed = typed and "--stronglyTyped" in job["options"]
        network = self.builder.create_network(
            self.network_flags(job["flags"] + ["stronglyTyped"] * typed)
        )
        config = self.configure(job)
        job["left_out"] = {o: "" for o in job["options"] if not self.apply(o[2:], config, typed)}
        # The parser owns the weights, so it has to live until the build ends.
        parser = self.trt.OnnxParser(network, self.logger)
        path = job["path"]
        if not (parser.parse_from_file(path) if path else parser.parse(model, NOWHERE)):
            for index in range(parser.num_errors):
                with suppress(UnicodeDecodeError):  # The logger has printed it too.
                    say(str(parser.get_error(index)))
            raise Failed
        if stage == "parse":
            return
        self.add_profile(network, config, job)
        if {"--int8", "--best"} & set(job["options"]) - set(job["left_out"]) and not typed:
            set_dynamic_ranges(self.trt, network)
        if job["lighten"]:
            lighten(self.trt, network, notice=job["lighten"])
        plan = memoryview(require(self.builder.build_serialized_network(network, config)))
        if stage == "load-without-plugins":
            self.load_without_plugins(bytes(plan), job)
        elif stage != "build":
            self.load(altered(bytes(plan), stage), job)

    def network_flags(self, flags: List[str]) -> int:
        known = self.trt.NetworkDefinitionCreationFlag
        bits = 1 << int(known.EXPLICIT_BATCH) if hasattr(known, "EXPLICIT_BATCH") else 0
        if "stronglyTyped" in flags:
            if not hasattr(known, "STRONGLY_TYPED"):
                raise Unsupported("it has no --stronglyTyped")
            bits |= 1 << int(known.STRONGLY_TYPED)
        return bits

    def configure(self, job: Job) -> Any:
        config = self.builder.create_builder_config()
        for flag in job["flags"]:
            if flag == "stronglyTyped":
                continue
            if not hasattr(self.trt.BuilderFlag, flag.upper()):
                raise Unsupported(f"it has no --{flag}")
            config.set_flag(getattr(self.trt.BuilderFlag, flag.upper()))
        workspace = job["workspace"]
        if not hasattr(config, "set_memory_pool_limit"):  # Before 8.4, and with no default.
            config.max_workspace_size = job["old_workspace"] if workspace is None else workspace
        elif workspace is not None:
            config.set_memory_pool_limit(self.trt.MemoryPoolType.WORKSPACE, workspace)
        if self.trt.__version__.startswith("8.") and not has_cudnn():
            config.set_tactic_sources(0)
        return config

    def load_plugins(self, job: Job) -> None:
        for name, _, path in (option[2:].partition("=") for option in job["options"]):
            if name not in PLUGIN_FLAGS or path in self.libraries:
                continue
            registry = self.trt.get_plugin_registry()
            if name == "dynamicPlugins" and hasattr(registry, "load_library"):
                library = registry.load_library(path)
            else:
                library = ctypes.CDLL(path)
            if library is None:
                raise Unsupported("TensorRT's plugin registry refused it")
            self.libraries[path] = library

    def apply(self, option: str, config: Any, typed: bool) -> bool:
        """Do as trtexec does for one of its flags. False if this TensorRT cannot."""
        trt, (name, _, value) = self.trt, option.partition("=")
        if name in PLUGIN_FLAGS or (typed and name in ("stronglyTyped", *PRECISIONS)):
            return True  # trtexec ignores a precision beside --stronglyTyped.
        if self.rtx:  # It accepts some, such as a DLA core, that mean nothing to it.
            return False
        has_dla = self.builder.num_DLA_cores > 0
        try:
            if option in BUILDER_FLAGS:
                for flag in BUILDER_FLAGS[option].split():
                    config.set_flag(getattr(trt.BuilderFlag, flag))
            elif name == "noTF32":
                config.clear_flag(trt.BuilderFlag.TF32)
            elif name == "builderOptimizationLevel":
                config.builder_optimization_level = int(value)
            elif name == "useDLACore" and has_dla:
                config.default_device_type, config.DLA_core = trt.DeviceType.DLA, int(value)
                if not typed and hasattr(trt.BuilderFlag, "FP16"):  # A DLA has no FP32.
                    config.set_flag(trt.BuilderFlag.FP16)
            elif name == "memPoolSize" and has_dla:
                for pool, _, size in (item.partition(":") for item in value.split(",")):
                    kind = getattr(trt.MemoryPoolType, DLA_POOLS[pool])
                    config.set_memory_pool_limit(kind, int(float(size) * (1 << 20)))
            else:
                return False
        except (AttributeError, KeyError, ValueError):
            return False
        return True

    def add_profile(self, network: Any, config: Any, job: Job) -> None:
        inputs = {t.name: t for t in map(network.get_input, range(network.num_inputs))}
        ranges = job["profile"]
        if job["override_shapes"]:
            ranges = complete_profile(inputs, ranges)
            if job["profile"] and not ranges and not self.has_dynamic_output(network):
                raise Refused(STATIC_MODEL)
        if not ranges:
            return
        profile = self.builder.create_optimization_profile()
        for name, points in ranges.items():
            holds_shape = name in inputs and inputs[name].is_shape_tensor
            try:
                (profile.set_shape_input if holds_shape else profile.set_shape)(name, *points)
            except (RuntimeError, ValueError) as error:
                say(f"{type(error).__name__}: {error}")
                raise Failed from None
        require(config.add_optimization_profile(profile) >= 0)

    def has_dynamic_output(self, network: Any) -> bool:
        """From 8.5, such an output makes trtexec ignore needless shapes, and not refuse them."""
        release = tuple(map(int, self.trt.__version__.split(".")[:2]))
        outputs = map(network.get_output, range(network.num_outputs))
        return (self.rtx or release >= (8, 5)) and any(map(is_dynamic, outputs))

    def load_without_plugins(self, plan: bytes, job: Job) -> None:
        registry = self.trt.get_plugin_registry()
        creators = getattr(registry, "all_creators", None) or registry.plugin_creator_list
        removed = [creator for creator in list(creators) if registry.deregister_creator(creator)]
        try:
            self.load(plan, job)
        finally:
            for creator in removed:
                registry.register_creator(creator, creator.plugin_namespace)

    def load(self, plan: bytes, job: Job) -> None:
        runtime = self.trt.Runtime(self.logger)
        engine = require(runtime.deserialize_cuda_engine(plan))
        if job["stage"] != "run":
            return
        context = require(engine.create_execution_context())
        for name, shape in job["run_shapes"].items():
            if hasattr(context, "set_input_shape"):
                require(context.set_input_shape(name, shape))
            else:
                require(context.set_binding_shape(engine.get_binding_index(name), shape))


def altered(plan: bytes, stage: str) -> bytes:
    """The ninth byte of a plan is the number of its format."""
    if stage == "load-other-release":
        return plan[:8] + b"\x01" + plan[9:]
    return plan[: len(plan) // 2] if stage == "load-truncated" else plan


def set_dynamic_ranges(trt: Any, network: Any) -> None:
    """With no Q/DQ nodes and no calibration, INT8 needs made-up ranges. trtexec gives them too."""
    if any(layer.type == trt.LayerType.DEQUANTIZE for layer in layers(network)):
        return
    tensors = list(map(network.get_input, range(network.num_inputs)))
    tensors += [layer.get_output(n) for layer in layers(network) for n in range(layer.num_outputs)]
    for tensor in tensors:
        if tensor.dtype in (trt.float32, trt.float16):
            tensor.set_dynamic_range(-4, 4)


def lighten(trt: Any, network: Any, notice: str) -> None:
    """Turn a huge network's large weights into inputs: a build holds weights three times over."""
    weights = [(layer, weight_shape(trt, layer)) for layer in layers(network)]
    large = [(layer, shape) for layer, shape in weights if volume(shape) >= LARGE_TENSOR]
    if sum(volume(shape) for _, shape in large) < HUGE_NETWORK:
        return
    say(notice)
    stand_ins = {}
    for index, (layer, shape) in enumerate(large):
        output = layer.get_output(0)
        tensor = network.add_input(f"trt_triage_weights_{index}", output.dtype, shape)
        if layer.type == trt.LayerType.CONVOLUTION:  # A kernel cannot be taken out of its layer.
            twin = network.add_convolution_nd(
                layer.get_input(0), shape[0], shape[2:], trt.Weights()
            )
            for setting in CONVOLUTION_SETTINGS.split():
                setattr(twin, setting, getattr(layer, setting))
            twin.set_input(1, tensor)
            tensor = twin.get_output(0)
        stand_ins[output.name] = tensor
    for layer in layers(network):
        for index, tensor in enumerate(map(layer.get_input, range(layer.num_inputs))):
            if tensor is not None and tensor.name in stand_ins:
                layer.set_input(index, stand_ins[tensor.name])


def layers(network: Any) -> List[Any]:
    return [network.get_layer(index) for index in range(network.num_layers)]


def weight_shape(trt: Any, layer: Any) -> Tuple[int, ...]:
    if layer.type == trt.LayerType.CONSTANT:
        return tuple(layer.get_output(0).shape)
    if layer.type == trt.LayerType.CONVOLUTION and layer.num_inputs == 1:
        layer.__class__ = trt.IConvolutionLayer  # The bindings' way to downcast.
        channels = layer.get_input(0).shape[1] // layer.num_groups
        shape = (layer.num_output_maps, channels, *layer.kernel_size_nd)
        with suppress(ImportError):  # Reading a kernel takes numpy.
            if layer.kernel.size == volume(shape):  # One of the wrong size must stay, to fail.
                return shape
    return ()


def is_dynamic(tensor: Any) -> bool:
    return -1 in tuple(tensor.shape) or tensor.is_shape_tensor


def names_input(key: str, name: str) -> bool:
    """trtexec allows one wildcard in the name of an input."""
    head, wildcard, tail = key.partition("*")
    return name.startswith(head) and name[len(head) :].endswith(tail) if wildcard else key == name


def complete_profile(inputs: Dict[str, Any], given: Dict[str, Any]) -> Dict[str, Any]:
    """Do as trtexec does, and say so in its words: refuse unknown names, fill in the rest."""
    for name in given:
        if not any(names_input(name, actual) for actual in inputs):
            raise Refused(
                f'Cannot find input tensor with name "{name}" in the network inputs! '
                "Please make sure the input tensor names are correct."
            )
    ranges = {}
    for name, tensor in inputs.items():
        if not is_dynamic(tensor):
            continue
        dims = tuple(tensor.shape)
        keys = [name] if name in given else [key for key in given if names_input(key, name)]
        if keys:
            ranges[name] = given[keys[0]]
            continue
        if tensor.is_shape_tensor:  # Its profile holds its values, not its dimensions.
            shape = [1] * (dims[0] if dims else 1)
        else:
            shape = [max(dim, 1) for dim in dims]
        say(
            f"[W] Dynamic dimensions required for input: {name}, but no shapes were provided. "
            f"Automatically overriding shape to: {'x'.join(map(str, shape))}"
        )
        ranges[name] = [shape] * 3
    return ranges


def attempt(tensorrt: TensorRT, job: Job, model: bytes) -> Tuple[str, str]:
    try:
        tensorrt.do(job, model)
    except Failed:
        return "failed", ""
    except Refused as error:
        say(f"[E] {error}")
        return "failed", "trtexec refuses these shape flags; trt-triage made its check"
    except Unsupported as error:
        return "unsupported", str(error)
    except Exception as error:  # The bindings refused a call, so TensorRT never judged the model.
        return "unsupported", f"{type(error).__name__}: {error}".splitlines()[0]
    return "ok", ""


def take_stdin() -> BinaryIO:
    """Move the pipe to a descriptor of its own, and leave the null device as standard input.

    On Windows, a library that inspects standard input as it loads waits for any pending read of
    it. numpy does so, and TensorRT's bindings import numpy in the middle of a job.
    """
    pipe = os.fdopen(os.dup(0), "rb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return pipe


def read_jobs(pipe: BinaryIO, jobs: "queue.Queue[Tuple[Job, bytes]]") -> None:
    """Runs on its own thread, so that the parent's end is noticed in the middle of a build."""
    try:
        for line in pipe:
            job = json.loads(line)
            jobs.put((job, pipe.read(job["size"])))
    finally:
        os._exit(0)


def main(mark: str, *modules: str) -> None:
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        libc.prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0)
        libc.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)  # Crashes are expected; core dumps are not.
    pipe = take_stdin()
    try:
        tensorrt = TensorRT(next(filter(importlib.util.find_spec, modules), modules[0]))
        say(mark + json.dumps(tensorrt.describe()))
    except Exception as error:
        say(f"{type(error).__name__}: {error}")
        os._exit(1)
    jobs: queue.Queue[Tuple[Job, bytes]] = queue.Queue()
    threading.Thread(target=read_jobs, args=(pipe, jobs), daemon=True).start()
    while True:
        job, model = jobs.get()
        status, detail = attempt(tensorrt, job, model)
        answer = {"status": status, "detail": detail, "left_out": job.get("left_out", {})}
        say(mark + json.dumps(answer))


if __name__ == "__main__":
    main(*sys.argv[1:])
