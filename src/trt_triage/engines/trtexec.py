"""A trtexec binary, started afresh for each job."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from trt_triage.engines.base import (
    OLD_WORKSPACE,
    START_LIMIT,
    Engine,
    EngineInfo,
    EngineUnavailable,
    Job,
    Run,
)
from trt_triage.engines.child import Child
from trt_triage.engines.command import PLUGIN_FLAGS, flag_name
from trt_triage.engines.outcome import discount_cuda_errors, start_failure
from trt_triage.engines.worker import altered
from trt_triage.processes import crashed, describe_exit, end_with_parent
from trt_triage.shapes import profile_flags, shapes_spec
from trt_triage.versions import from_banner, in_range

_MIB = 1 << 20
_BANNER = re.compile(r"&&&& RUNNING TensorRT\.trtexec(?: \[TensorRT v(\d+)\])?")
_DEVICE = re.compile(r"\[I\] Selected Device: (.+)")
_REFUSAL = re.compile(r"\[E\] (.+)")
_UNKNOWN_FLAG = re.compile(r"Unknown option: (--\w+)")
_PARSED = re.compile(r"\[I\] Finish(?:ed)? parsing network model")
_PARSE_FAILED = "Failed to parse onnx file"
_SHAPES_SET = re.compile(r"\[I\] Starting inference")
_LOADED = re.compile(r"\[I\] (?:Engine deserialized in|Starting inference)")
_STARTED = re.compile(rf"\[I\] Start parsing network model|{_LOADED.pattern}")
_CHECKED_PROFILE = re.compile("Automatically overriding shape to|Cannot find input tensor with")


def build_arguments(job: Job, version: str) -> list[str]:
    """The flags that make this release of trtexec build as the job asks, and run nothing."""
    arguments = [
        "--skipInference" if in_range(version, ">=8.6") else "--buildOnly",
        *profile_flags(job.profile),
        *(f"--{flag}" for flag in job.flags),
    ]
    pools = []
    for name, equals, value in (option.partition("=") for option in job.options):
        if name == "--memPoolSize":
            pools.append(value)
        else:
            old_plugin = name in PLUGIN_FLAGS and in_range(version, "<8.6")
            arguments.append(("--plugins" if old_plugin else name) + equals + value)
    if in_range(version, "<8.4"):
        workspace = OLD_WORKSPACE if job.workspace is None else job.workspace
        arguments.append(f"--workspace={workspace // _MIB}")
    elif job.workspace is not None:  # A bare number means MiB in every release; suffixes vary.
        pools.append(f"workspace:{job.workspace / _MIB:.7f}")
    return arguments + [f"--memPoolSize={','.join(pools)}"] * bool(pools)


def _confine() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        end_with_parent()


class TrtexecEngine(Engine):
    def __init__(self, trtexec: Path) -> None:
        self._trtexec = trtexec.absolute()
        self._info: EngineInfo | None = None
        self._probe: Child | None = None
        with suppress(EngineUnavailable):  # Raised again when the engine is first used.
            self._probe = self._start_probe()

    def _start(self, arguments: list[str]) -> Child:
        prepare = None if sys.platform == "win32" else _confine
        return Child([str(self._trtexec), *arguments], prepare)

    def _start_probe(self) -> Child:
        # trtexec names its version and its GPU before it looks at the plan, so any file will do.
        return self._start([f"--loadEngine={__file__}"])

    @property
    def info(self) -> EngineInfo:
        if self._info is None:
            self._probe = self._probe or self._start_probe()
            try:
                self._info = _identify("".join(self._probe.lines(START_LIMIT)), self._probe.wait())
            except TimeoutError as error:
                raise EngineUnavailable(str(error)) from None
            finally:
                self.close()
        return self._info

    def run(self, job: Job) -> Run:
        version = self.info.version
        if not all(flag.isalnum() for flag in job.flags):  # A value could name a file to write.
            return Run("unsupported", "", "only switches without a value are passed to trtexec")
        with TemporaryDirectory(prefix="trt-triage-") as folder:
            run = self._stages(job, Path(folder), build_arguments(job, version))
        unknown = _UNKNOWN_FLAG.findall(run.log) if run.status == "unsupported" else []
        if lacking := {option: "" for option in job.options if flag_name(option) in unknown}:
            run = self.run(replace(job, options=tuple(o for o in job.options if o not in lacking)))
            return replace(run, left_out=run.left_out | lacking)
        if not job.override_shapes and _CHECKED_PROFILE.search(run.log):
            return Run("unsupported", run.log, "trtexec never sends a profile just as given")
        return discount_cuda_errors(run, rtx=False)

    def _stages(self, job: Job, folder: Path, arguments: list[str]) -> Run:
        model, plan = folder / "model.onnx", folder / "model.plan"
        if isinstance(job.model, Path):
            model = job.model.absolute()
        else:
            model.write_bytes(job.model)
        build = [f"--onnx={model}", *arguments]
        if job.stage == "load":  # From 8.4, --skipInference passes a plan that did not load.
            return self._execute([f"--loadEngine={model}"], job, until=_LOADED)
        if job.stage in ("parse", "build"):
            return self._execute(build, job, until=_PARSED if job.stage == "parse" else None)
        if job.stage == "load-without-plugins":
            return Run("unsupported", "", "trtexec always registers the standard plugins")
        built = self._execute([*build, f"--saveEngine={plan}"], job)
        if built.status != "ok":
            return built
        plan.write_bytes(altered(plan.read_bytes(), job.stage))
        shapes = [f"--shapes={shapes_spec(job.run_shapes)}"] if job.run_shapes else []
        # The build's log is left out: its PASSED banner would contradict what follows.
        return self._execute([f"--loadEngine={plan}", *shapes], job, until=_SHAPES_SET)

    def _execute(self, arguments: list[str], job: Job, until: re.Pattern[str] | None = None) -> Run:
        """Run trtexec. It has no flag to stop after parsing or set-up, so `until` stops it."""
        child = self._start(arguments)
        lines: list[str] = []
        try:
            for line in _output(child, job.time_limit):
                lines.append(line)
                # The end of parsing is announced even when parsing failed.
                if until and until.search(line) and _PARSE_FAILED not in "".join(lines):
                    return Run("ok", "".join(lines))
            return _judge("".join(lines), child.wait())
        except TimeoutError as error:
            return Run("timeout", "".join(lines), str(error))
        finally:
            child.kill()

    def close(self) -> None:
        if self._probe:
            self._probe.kill()
        self._probe = None


def _output(child: Child, time_limit: float) -> Iterator[str]:
    """The job's time starts once trtexec has set up CUDA and loaded its kernels."""
    for line in child.lines(START_LIMIT):
        yield line
        if _STARTED.search(line):
            yield from child.lines(time_limit)
            return


def _identify(log: str, returncode: int) -> EngineInfo:
    banner, device = _BANNER.search(log), _DEVICE.search(log)
    if banner and not banner[1]:
        raise EngineUnavailable("it is older than TensorRT 8.0")
    if not banner and returncode == 0:
        raise EngineUnavailable("it does not print trtexec's banner")
    if not banner or not device:
        raise start_failure(log, returncode)
    return EngineInfo("tensorrt", from_banner(banner[1]), device[1].strip())


def _judge(log: str, returncode: int) -> Run:
    if returncode == 0:
        return Run("ok", log)
    if not _DEVICE.search(log):  # It stopped at its options, before TensorRT saw the model.
        refusal = _REFUSAL.search(log)
        return Run("unsupported", log, refusal[1] if refusal else describe_exit(returncode))
    if crashed(returncode):
        return Run("crashed", log, describe_exit(returncode))
    return Run("failed", log)
