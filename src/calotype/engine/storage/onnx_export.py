"""ONNX export, checked against PyTorch before the file gets its name."""

import io
import logging
import warnings
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from calotype.atomic import write_bytes
from calotype.engine.contract.model import Graph
from calotype.engine.runtime.host import log_levels, preserved_interpreter
from calotype.errors import CalotypeError


def export_onnx(graph: Graph, out: Path, metadata: dict[str, str]) -> tuple[Any, float]:
    """Write `out`. Return its ONNX Runtime session, and the largest difference from PyTorch."""
    missing = [name for name in ("onnx", "onnxscript", "onnxruntime") if not find_spec(name)]
    if missing:
        raise CalotypeError(f"Export needs {', '.join(missing)}. Install calotype with its extra: `.[onnx]`.")
    content = trace(graph, metadata)
    session = open_session(content)
    error = max(_difference(graph, session, inputs) for inputs in (graph.inputs, graph.other_inputs))
    if not error <= graph.tolerance:
        raise CalotypeError(
            f"{out} was not written: ONNX Runtime differs from PyTorch by {error:.3g}, above {graph.tolerance:g}."
        )
    write_bytes(out, content)
    return session, error


def open_session(content: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def trace(graph: Graph, metadata: dict[str, str]) -> bytes:
    """Return an ONNX file's content, unchecked."""
    quiet = dict.fromkeys(("torch.onnx", "onnxscript", "onnx_ir"), logging.ERROR)
    with preserved_interpreter(), log_levels(quiet), redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            graph.module.eval(),
            tuple(graph.inputs.values()),
            input_names=list(graph.inputs),
            output_names=list(graph.outputs),
            dynamic_shapes=tuple(graph.free_axes.get(name) for name in graph.inputs),
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props.update(metadata)
    for node in program.model.graph.all_nodes():  # These hold stack traces, with this machine's paths.
        node.metadata_props.clear()
    content: bytes = program.model_proto.SerializeToString()
    return content


@torch.no_grad()
def _difference(graph: Graph, session: Any, inputs: dict[str, Tensor]) -> float:
    expected = graph.module(*inputs.values())
    found = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
    pairs = zip([expected] if isinstance(expected, Tensor) else expected, found, strict=True)
    errors = [np.abs(a.double().numpy() - b).max() if a.shape == b.shape else np.inf for a, b in pairs]
    return float(np.nan_to_num(np.max(errors), nan=np.inf))
