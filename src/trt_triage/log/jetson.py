"""Tell a Jetson from a user, host or folder that only has the name of one."""

import re

_BOARD = r"(?:Orin|Xavier|TX[12]i?)"
_MARKS = (
    r"(?i:jetson[ -]?(?:agx|nano|orin|xavier|thor|tx[12]|nx)\b|jetpack[ :=v(]{0,3}(?:version|\d))",
    rf"\b(?:Jetson|JetPack|Jetpack|Tegra)\b|(?i:\bAGX {_BOARD}|\b{_BOARD} (?:NX|AGX|Nano)\b)",
    # As CUDA names the device, or as a person speaks of one.
    rf"(?i:\b(?:device|gpu|platform|board|hardware)\b[\w ]{{0,12}}[ :=(\"]+){_BOARD}\b",
    rf"(?:CUDA:\d \(|\bNVIDIA |\b(?:on|an|a|my|the) ){_BOARD}\b(?!['-]| [Ii]nit| uniform| normal)",
    r"\bjetson[._](?:inference|utils) --|\bnvpmodel\b|\btegrastats\b",
)
_SYSTEM_FILES = (
    r"aarch64-linux-gnu/tegra|/etc/nv_tegra_release|\d-tegra\b|NVIDIATegra|\bl4t-\w+:r\d"
    r"|\bNvMapMemAlloc|Unknown embedded device detected"
)
_NAMES = (
    r"""[A-Za-z]:[\\/][^:"'\n]{0,260}[\\/]|/(?:home|Users)/[^/\n]{1,60}/"""  # Names with spaces.
    r"""|(?<!\S)(?=\S{0,400}[/\\@])\S+|(?<!\S)\S+\.[a-z]{2,7}(?![\w.]| --)"""
    r"""|(?i:\b(?:host|user|node|runner|agent|machine|login|author)(?: ?name)?\b"""
    r"""[ :='"]+|^Linux )\S+"""
    r"|(?<!\S)(?:\w+-)*(?:jetson|tegra|jetpack)-\S+|\b\w+-(?:Jetson|Tegra)\S*|(?:Jetson|Tegra)-\d+"
)


def is_jetson(gpu: str | None, text: str) -> bool:
    if gpu:
        return bool(re.search(r"(?i)Jetson|Tegra|\b(?:Orin|Xavier|Thor|TX[12])\b", gpu))
    if not (lines := _lines_that_may_tell(text)):
        return False
    said = re.sub(_NAMES, "~", lines, flags=re.MULTILINE)
    return bool(re.search(_SYSTEM_FILES, lines) or re.search("|".join(_MARKS), said))


def _lines_that_may_tell(text: str) -> str:
    words: tuple[str, ...] = (
        "jetson",
        "jetpack",
        "tegra",
        "orin",
        "xavier",
        "tx1",
        "tx2",
        "l4t-",
        "nvpmodel",
    )
    words += ("nvmapmem", "embedded device")
    lowered = text.lower()
    present = [word for word in words if word in lowered]
    lines = text.splitlines() if present else []
    return "\n".join(line for line in lines if any(word in line.lower() for word in present))
