"""The `--check` script for `polygraphy debug reduce`: python polygraphy_check.py PROFILE_JSON

It imports nothing but TensorRT-RTX, so that Polygraphy is timed at its best.
"""

import json
import sys

import tensorrt_rtx_bindings as trt


def builds(path: str, ranges: dict[str, list[list[int]]]) -> bool:
    logger = trt.Logger(trt.Logger.WARNING)
    builder = trt.Builder(logger)
    network, config = builder.create_network(0), builder.create_builder_config()
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(path):
        return False
    profile = builder.create_optimization_profile()
    for tensor in map(network.get_input, range(network.num_inputs)):
        if -1 in tensor.shape:
            ones = [[max(dim, 1) for dim in tensor.shape]] * 3
            profile.set_shape(tensor.name, *ranges.get(tensor.name, ones))
    config.add_optimization_profile(profile)
    return builder.build_serialized_network(network, config) is not None


if __name__ == "__main__":
    sys.exit(not builds("polygraphy_debug.onnx", json.loads(sys.argv[1])))
