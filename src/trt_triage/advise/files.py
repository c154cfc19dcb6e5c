"""Put the log's own files where a fix has stock names, such as model.onnx."""

import re
from pathlib import PureWindowsPath

from trt_triage.catalog.remedy import Way
from trt_triage.catalog.templates import TAG, Kind, quote
from trt_triage.report import Files
from trt_triage.shells import Shell

STOCK = {
    "model.onnx": "model",
    "model.engine": "engine",
    "model.plan": "engine",
    "model.pt": "weights",
    "config.txt": "config",
    "libplugins.so": "plugin",
    "engine_cache": "cache",
    "build.log": "log",
}
_NAME = re.compile(
    rf"{TAG}|(?<![\w./\\-])(?:{'|'.join(map(re.escape, STOCK))})(?![\w-])", re.DOTALL
)


def stock_names(files: Files) -> dict[str, str]:
    """The user's file for each stock name that has one."""
    paths = {name: getattr(files, kind) for name, kind in STOCK.items()}
    if not (files.weights or "").endswith(".pt"):
        del paths["model.pt"]
    return {name: "./" * path.startswith("-") + path for name, path in paths.items() if path}


def with_own_files(way: Way, files: Files, shell: Shell) -> Way:
    """Its templates, with `own[NAME]` for each stock name. So a path is quoted as any value is."""
    names = stock_names(files)
    code = {part: _named(getattr(way, part), names, "code") for part in ("before", "after", "code")}
    words = {part: _named(getattr(way, part), names, shell) for part in ("command", "flags")}
    return way.model_copy(update=code | words)


def _named(template: str, names: dict[str, str], kind: Kind) -> str:
    def own(found: re.Match[str]) -> str:
        path = names.get(found[0])
        before = re.sub(TAG, "", template[: found.start()], flags=re.DOTALL)
        if kind == "code":
            usable = path and quote(path, kind) == path.replace("\\", "/")
        else:  # Inside the template's own quotes, ours would not hold.
            usable = path and not re.search("['\"]", re.sub(r"""'[^']*'|"[^"]*\"""", "", before))
        return f"{{{{ own_files['{found[0]}'] }}}}" if usable else found[0]

    if not names:
        return template
    # A fix that writes folded.onnx must not do so over a model that the user gave that name.
    for name in {PureWindowsPath(path).name for path in names.values()} - STOCK.keys():
        if re.fullmatch(r"\w+\.\w+", name):
            template = re.sub(rf"(?<![\w./\\-]){re.escape(name)}\b", f"new_{name}", template)
    return _NAME.sub(own, template)
