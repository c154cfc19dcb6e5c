"""Holds one model in ONNX Runtime, and runs it for the process that started this one.

Requests and replies are pickles on standard input and output. A reply is a result and an error.
"""

import os
import pickle
import sys
from typing import Any

_SILENT = 4


def _load(model: bytes, folder: str) -> Any:
    """The model runs as written: optimizations could hide a difference, or cause one."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # In the model's own order, which is the one that memory is estimated for.
    options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
    options.log_severity_level = _SILENT
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Prepacking copies the weights, which are otherwise only mapped.
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
    os.chdir(folder)  # Before 1.21, this is where external data is looked for.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What the library prints must not land among the replies.
    session: Any = None
    while True:
        request, *arguments = pickle.load(sys.stdin.buffer)
        result, problem = None, None
        try:
            if request == "run":
                names = [output.name for output in session.get_outputs()]
                result = dict(zip(names, session.run(names, *arguments), strict=True))
            elif request == "load":
                session = None
                session = _load(*arguments)
            else:
                session = None
                import onnxruntime

                onnxruntime.disable_telemetry_events()  # Windows has its own switch.
        except Exception as error:  # Its errors share no narrower base class.
            problem = str(error)
        pickle.dump((result, problem), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    main()
