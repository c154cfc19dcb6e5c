"""Build each ONNX file in a folder as a user's script would: no banner, plugins or profile."""

import sys
from pathlib import Path

import tensorrt_rtx_bindings as trt

folder, separator = sys.argv[1:]
logger = trt.Logger(trt.Logger.WARNING)
for path in sorted(Path(folder).iterdir()):
    print(f"{separator}{path.name}", flush=True)
    builder = trt.Builder(logger)
    network = builder.create_network()
    parser = trt.OnnxParser(network, logger)
    if parser.parse(path.read_bytes()):
        builder.build_serialized_network(network, builder.create_builder_config())
    for index in range(parser.num_errors):
        print(parser.get_error(index), flush=True)
