"""Which paths are the user's, and how those are shown in public: without their folders.

What could be read either way is taken for a user's path. A system path or an ONNX name stays
only if something marks it as one.
"""

import re
from collections.abc import Collection, Iterator

from trt_triage.catalog import default_catalog
from trt_triage.render.paths import Found, is_file, next_path

UNNAMED = "YOUR_PATH"
"""Stands for a path whose last part may be a folder too, such as /scratch/jdoe."""
PUBLIC_HOSTS = (
    r"(?:[\w-]+\.)*(?:github\.com|nvidia\.(?:com|github\.io)|huggingface\.co|pytorch\.org"
    r"|onnx(?:runtime)?\.ai)"
)

_PUBLIC_URL = re.compile(rf"[/@]{PUBLIC_HOSTS}$")
_HOME = re.compile(r"(?i)(?:^|/)(?:homes?\d*|users|scratch\d*|Documents and Settings)/")
_USUAL_ROOT = re.compile(
    r"(?i)/(?:root|mnt|media|data\d*|tmp|var|opt|srv|usr|run|work|workspace|nfs|volumes|content"
    r"|kaggle|app|models|projects?)/"
)
_SYSTEM = re.compile(
    r"""(?ix)
    (?: (?:/usr|/usr/local)?/(?:lib|lib64|libexec|s?bin|include)
      | /usr/share | /opt/conda/(?:lib|bin)
      | /(?:usr/local|usr/src|opt)/(?:cuda|cudnn|tensorrt|nvidia|tritonserver|ros|hpcx)(?:-[\d.]+)?
      | /etc | /proc | /sys | /dev(?!/shm/.) | /usr/local$ | /var/run/docker\.sock
      | [a-z]:/(?:Windows|Program\ Files(?:\ \(x86\))?/NVIDIA[^/]*)
      | (?:[a-z]:)?/_src | /onnxruntime_src  # Where TensorRT and ONNX Runtime were built.
      | (?:\.\./)*(?:runtime|optimizer|builder|rtSafe|rtExt|common|plugin)/.*\.(?:cpp|cu|h)
      | /v2/(?:health|models|repository)  # Triton's endpoints.
    ) (?:/|$)"""
)
# People keep their own work inside an SDK's folders too.
_OWN_WORK = re.compile(
    r"/sources/(?!(?:libs|gst-plugins|includes)/)|/tritonserver/model"
    r"|^(?!.*/(?:samples/models|tensorrt/data)/[^/]+/[^/]+$).*\.(?:onnx|engine|plan|trt|wts|pth?)$"
)
# Which package or release a library belongs to bears on the diagnosis.
_INSTALLED = re.compile(
    r"(?:^|/)((?:site|dist)-packages(?:/.*)?"
    r"|(?:TensorRT(?:-RTX)?|cuda)-[\d.]+/(?:targets/[\w-]+/)?(?:lib|lib64|include)(?:/[^/]*)?)$"
)
_PROGRAM = re.compile(
    r"trtexec|tensorrt_rtx|python[\d.]*|pip[\d.]*|polygraphy|tritonserver|deepstream-app|nvcc"
    r"|trtllm-\w+|(?:tao|tlt)-converter|onnx2trt|Makefile|Dockerfile"
)
_OPERATOR = re.compile(r"(?:^|/)([A-Z][A-Za-z0-9]*)(?=$|[/_.])")
_NODE_MARK = re.compile(r"_output_\d|_TRT\b|[a-z]Plugin\b|/(?!python|cuda)[a-z_]{3,}\.\d+/")
_ESCAPE = re.compile(r"\\[^\\]|\\\\[nrt](?![a-z])")
_DIVISION = re.compile(r"\.[a-z]$|^(?:np|math|torch)\.log$")


def private_paths(text: str, names: Collection[str], spaces: bool) -> Iterator[tuple[Found, str]]:
    """Each with what to show for it. `names` are the model's nodes, tensors and operators."""
    at = 0
    while readings := next_path(text, at, spaces):
        word, path = readings
        path = word if _is_named(word) else path
        at = max(word.end, word.start + 1)
        if _is_system(word) or _is_onnx_name(word, names):
            continue
        if _is_system(path):
            at = path.end
        elif _is_private(path):
            yield path, _shown(path)
            at = path.end


def _is_private(path: Found) -> bool:
    plain, root = path.plain, path.root
    if root and _PUBLIC_URL.search(root):
        return False
    if _HOME.search(plain):
        return True
    if root is None or (not root and _ESCAPE.match(path.folders)):
        return "/" in plain and is_file(path.name) and not _DIVISION.search(path.name)
    if path.folders.removeprefix(root).strip("./\\") or re.match(r"~\w", root):
        return True
    # ./trtexec, C:\model.onnx and /workspace show no folder of the user's; D:\jdoe may.
    return bool(root and path.name.strip(".")) and not _is_named(path)


def _is_named(path: Found) -> bool:
    """Whether its last part is known to be a file's name."""
    home = _HOME.search(path.plain)
    # What follows /home/ begins with a user's name, even in "/home/jdoe has no model.onnx".
    is_user = home and path.plain[home.end() :] == path.name and " " in path.name
    return bool(is_file(path.name) or _PROGRAM.fullmatch(path.name)) and not is_user


def _is_system(path: Found) -> bool:
    plain = path.plain
    return bool(_SYSTEM.match(plain)) and not (_HOME.search(plain) or _OWN_WORK.search(plain))


def _is_onnx_name(path: Found, names: Collection[str]) -> bool:
    """PyTorch names a node after its modules and its operator: /block.1/Conv."""
    plain = path.plain
    if path.root != "" or path.folders.startswith(("//", "\\")):
        return False
    if is_file(path.name) or _HOME.search(plain):
        return False
    kb, rooted = default_catalog().kb, _USUAL_ROOT.match(plain)
    operators = _OPERATOR.findall(path.name if rooted else plain)
    if any(op in names or kb.operator(op) or kb.custom_operator(op) for op in operators):
        return True
    return not rooted and (plain in names or bool(_NODE_MARK.search(plain)))


def _shown(path: Found) -> str:
    if installed := _INSTALLED.search(path.plain):
        return installed[1]
    is_remote = path.root and "://" in path.root and not path.root.lower().startswith("file:")
    return f"{path.root}/" * bool(is_remote) + (path.name if _is_named(path) else UNNAMED)
