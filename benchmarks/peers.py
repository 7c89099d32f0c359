"""ONNX Runtime and OpenVINO on a row's exported graph, with as many threads as PyTorch has."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from calotype.engine.runtime.device import Runtime
from calotype.engine.storage.onnx_export import open_session

Inputs = dict[str, np.ndarray]


def in_onnx_runtime(file: Path, inputs: Inputs, runtime: Runtime) -> Callable[[], object]:
    """In float32 whatever the runtime, since it has no bfloat16 convolutions for the CPU."""
    session = open_session(file.read_bytes())
    return lambda: session.run(None, inputs)


def in_openvino(file: Path, inputs: Inputs, runtime: Runtime) -> Callable[[], object]:
    sys.modules["openvino_telemetry"] = None  # OpenVINO then uses its own stub, which sends nothing.
    import openvino

    options = {
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "INFERENCE_PRECISION_HINT": "bf16" if runtime.precision == "bf16" else "f32",
        "ENABLE_CPU_PINNING": False,
    }
    request = openvino.Core().compile_model(file, "CPU", options).create_infer_request()
    return lambda: request.infer(inputs)


PEERS = {"onnxruntime": in_onnx_runtime, "openvino": in_openvino}
