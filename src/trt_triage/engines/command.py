"""The user's trtexec command, less its model and shapes, and what it asks of a build."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from trt_triage.errors import InputError
from trt_triage.shapes import SHAPE_FLAGS

PLUGIN_FLAGS = ("--plugins", "--staticPlugins", "--dynamicPlugins")
WORKSPACE_FLAGS = ("--workspace", "--memPoolSize")
_POOLS = ("workspace", "dlaSRAM", "dlaLocalDRAM", "dlaGlobalDRAM", "tacticSharedMem")
_SIZE = re.compile(r"(\d+\.?\d*|\.\d+)([BKMG]?)(iB)?", re.IGNORECASE)
_UNITS = {"B": 0, "K": 10, "M": 20, "G": 30, "": 20}
_INPUT_FILE = re.compile(r"'([^']+)':(.+)|(.+?):((?:[A-Za-z]:\\)?[^:]+)")

WHOLE_MODEL_FLAGS = ("--inputIOFormats", "--outputIOFormats")
"""They list the model's inputs or outputs, and so do not fit a piece of it."""
_BUILD_FLAGS = """
--fp16 --bf16 --int8 --fp8 --int4 --best --noTF32 --stronglyTyped --precisionConstraints
--layerPrecisions --layerOutputTypes --useDLACore --allowGPUFallback --layerDeviceTypes
--buildDLAStandalone --adjustForDLA --uint8AsymmetricQuantizationDLA --directIO --sparsity --refit
--stripWeights --stripAllWeights --weightless --allowWeightStreaming --vc --versionCompatible
--excludeLeanRuntime --hardwareCompatibilityLevel --runtimePlatform --builderOptimizationLevel
--tacticSources --preview --heuristic --maxTactics --tilingOptimizationLevel --ni --pi
--nativeInstanceNorm --pluginInstanceNorm --decomposableAttentions --enablePluginOverride
--distributiveIndependence --safe --restricted"""
"""Those that can decide whether a model builds. None of them names a file."""
_NEVER_TRIED = ("--calib", "--profile", "--setPluginsToSerialize", "--safetyPlugins")


def flag_name(word: str) -> str:
    return word.partition("=")[0]


@dataclass(frozen=True)
class BuildCommand:
    words: tuple[str, ...] = ()
    """As typed: `--name` or `--name=value`."""
    engine_words: tuple[str, ...] = ()
    """Our own options that chose the engine, for a command that is to use the same one."""
    from_log: bool = False
    """A log is untrusted: its flags are shown again, but never acted on."""

    @classmethod
    def of_log(cls, banner: Sequence[str]) -> "BuildCommand":
        apart = ("onnx", *SHAPE_FLAGS)
        flags = (word for word in banner if word[:2] == "--" and flag_name(word)[2:] not in apart)
        return cls(tuple(flags), from_log=True)

    @property
    def _trusted(self) -> "BuildCommand":
        return BuildCommand() if self.from_log else self

    def has(self, *flags: str) -> bool:
        return any(flag_name(word) in flags for word in self.words)

    def values(self, *flags: str) -> list[str]:
        return [word.partition("=")[2] for word in self.words if flag_name(word) in flags]

    @property
    def fp16(self) -> bool:
        """Whether the builder may run an FP32 model's layers in half precision."""
        return self.has("--fp16", "--best") and not self.has("--stronglyTyped")

    @property
    def input_files(self) -> dict[str, Path]:
        """The file of raw values that --loadInputs gives for each input. Raises InputError."""
        files = {}
        for item in (
            item for spec in self._trusted.values("--loadInputs") for item in spec.split(",")
        ):
            if not (found := _INPUT_FILE.fullmatch(item)):
                raise InputError(f"cannot read --loadInputs={item}: write it as input:FILE")
            files[found[1] or found[3]] = Path(found[2] or found[4])
        return files

    @property
    def plugins(self) -> list[str]:
        return self.values(*PLUGIN_FLAGS)

    @property
    def pools(self) -> dict[str, int]:
        """The size of each memory pool, in bytes. Raises InputError."""
        specs = [f"workspace:{size}" for size in self._trusted.values("--workspace")]
        specs += [
            item for spec in self._trusted.values("--memPoolSize") for item in spec.split(",")
        ]
        sizes = {}
        for pool, _, size in (spec.partition(":") for spec in specs):
            if pool not in _POOLS or not (found := _SIZE.fullmatch(size)):
                raise InputError(
                    f"cannot read the memory pool {pool}:{size}: write it as workspace:1024, in MiB"
                )
            sizes[pool] = int(float(found[1]) * (1 << _UNITS[found[2].upper()]))
        return sizes

    @property
    def options(self) -> tuple[str, ...]:
        """What an engine is given, besides the workspace. Pools are in MiB."""
        known = (*_BUILD_FLAGS.split(), *WHOLE_MODEL_FLAGS, *PLUGIN_FLAGS)
        pools = [f"{p}:{size / (1 << 20):g}" for p, size in self.pools.items() if p != "workspace"]
        words = [word for word in self._trusted.words if flag_name(word) in known]
        return (*words, *[f"--memPoolSize={','.join(pools)}"] * bool(pools))

    @property
    def never_tried(self) -> list[str]:
        """They bear on the build, but no engine is given them."""
        return [word for word in self.words if flag_name(word) in _NEVER_TRIED]
