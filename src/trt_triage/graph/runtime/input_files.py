"""The user's own inputs, in the raw files that trtexec's --loadInputs takes."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from trt_triage.errors import InputError
from trt_triage.graph.runtime.samples import Arrays
from trt_triage.shapes import format_shape

_NARROWER = {"int64": "int32", "float64": "float32", "float32": "float16"}
"""As an engine may take them: before 9.0 it has no int64, and --inputIOFormats can ask for FP16."""


def with_files(samples: Arrays, files: Mapping[str, Path]) -> Arrays:
    """Each file's values in the shape and type of its sample. Raises InputError."""
    arrays = dict(samples)
    for name, file in files.items():
        if name not in samples:
            raise InputError(f"--loadInputs names {name}, but the inputs are {', '.join(samples)}")
        shape, dtype = samples[name].shape, samples[name].dtype
        kinds = np.dtype(_NARROWER.get(dtype.name, dtype)), dtype
        by_size = {math.prod(shape) * kind.itemsize: kind for kind in kinds}
        try:
            if (size := file.stat().st_size) not in by_size:
                raise InputError(
                    f"{file} has {size:,} bytes, but {name} takes {max(by_size):,} as {dtype} "
                    f"{format_shape(shape)}: write it with array.tofile(), and give its shape "
                    "as --shapes or --optShapes"
                )
            arrays[name] = np.fromfile(file, by_size[size]).astype(dtype).reshape(shape)
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}") from error
    return arrays
