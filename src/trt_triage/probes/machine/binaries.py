"""What an ELF or PE file says that it needs. The file is read, and never loaded."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

SHARED = re.compile(r".+\.(?:so(?:\.\d+)*|dll|pyd)", re.IGNORECASE)
_ELF_NAME = re.compile(r"lib([\w+-]+)\.so(?:\.(\d+)[\d.]*)?")
_DLL_NAME = re.compile(r"(\w+?)(?:64)?(?:_(\d+)(?:_\d+)*)?\.dll", re.IGNORECASE)


@dataclass(frozen=True)
class Binary:
    path: Path
    windows: bool
    needed: tuple[str, ...]
    rpath: tuple[Path, ...] = ()
    """Searched before LD_LIBRARY_PATH, and for the needs of what it loads too."""
    runpath: tuple[Path, ...] = ()


def stem_and_major(name: str) -> tuple[str, int | None]:
    """`cudnn` and 8, for libcudnn.so.8 and for cudnn64_8.dll."""
    found = _ELF_NAME.fullmatch(name) or _DLL_NAME.fullmatch(name)
    if not found:
        return name, None
    major = int(found[2][:4]) if found[2] else None
    return found[1], major // 10 if major and major >= 100 else major  # As in cudart64_110.dll.


def is_tensorrt(name: str) -> bool:
    return stem_and_major(name)[0].startswith(("nvinfer", "nvonnxparser", "nvparsers", "tensorrt_"))


def read_binary(path: Path) -> Binary | None:
    """None for any other file, and for one that is damaged."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            magic = file.read(4)
            if magic == b"\x7fELF":
                return _elf(path, file)
        return _pe(path) if magic.startswith(b"MZ") else None
    except Exception:  # The parsers raise many kinds of error on a damaged file.
        return None


def _elf(path: Path, file: BinaryIO) -> Binary:
    from elftools.elf.dynamic import DynamicSegment
    from elftools.elf.elffile import ELFFile

    values: dict[str, list[str]] = {"needed": [], "rpath": [], "runpath": []}
    for segment in ELFFile(file).iter_segments():
        for tag in segment.iter_tags() if isinstance(segment, DynamicSegment) else ():
            for name, found in values.items():
                found += filter(None, getattr(tag, name, "").split(":"))
    origin = str(path.parent if SHARED.fullmatch(path.name) else path.resolve().parent)
    rpath, runpath = (
        tuple(Path(re.sub(r"\$\{?ORIGIN\}?", lambda _: origin, entry)) for entry in values[name])
        for name in ("rpath", "runpath")
    )
    return Binary(path, False, tuple(values["needed"]), () if runpath else rpath, runpath)


def _pe(path: Path) -> Binary:
    import pefile

    with pefile.PE(str(path), fast_load=True) as pe:
        imports = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]
        pe.parse_data_directories([imports], import_dllnames_only=True)
        needed = [entry.dll.decode() for entry in getattr(pe, "DIRECTORY_ENTRY_IMPORT", [])]
    return Binary(path, True, tuple(needed))


def source_names(path: Path, most_symbols: int = 3000) -> list[str]:
    """The files that a small, unstripped ELF library was compiled from."""
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    try:
        with path.open("rb") as file:
            table = ELFFile(file).get_section_by_name(".symtab")
            if not isinstance(table, SymbolTableSection) or table["sh_info"] > most_symbols:
                return []
            local = map(table.get_symbol, range(table["sh_info"]))
            names = [s.name for s in local if s["st_info"]["type"] == "STT_FILE" and s.name]
    except Exception:  # As above.
        return []
    return [name for name in dict.fromkeys(names) if not name.startswith("crt")]
