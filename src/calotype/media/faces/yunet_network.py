"""Two ways to run YuNet's ONNX file: ours in PyTorch, and ONNX Runtime for a file that the user names."""

import runpy
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from calotype.errors import CalotypeError

STRIDES = (8, 16, 32)
_OUTPUTS = [f"{name}_{stride}" for stride in STRIDES for name in ("cls", "obj", "bbox")]
_REMEDY = "Give a YuNet file such as face_detection_yunet_2023mar.onnx, or leave --detector out."

_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Conv": lambda x, weight, bias, strides, pads, group, **_: functional.conv2d(
        x, weight, bias, strides, pads[:2], groups=group
    ),
    "Relu": torch.relu_,
    "MaxPool": lambda x, kernel_shape, **_: functional.max_pool2d(x, kernel_shape),
    "Resize": lambda x, region, scales, **_: functional.interpolate(x, scale_factor=scales[2:].tolist()),
    "Add": torch.add,
    "Transpose": lambda x, perm: x.permute(perm),
    "Reshape": lambda x, shape: x.reshape(shape.tolist()),
    "Sigmoid": torch.sigmoid,
}
"""The operators of the published file, with the attributes that it varies."""


class YuNetNetwork(Protocol):
    fixed_size: tuple[int, int] | None
    """The only height and width that it takes. Otherwise any multiples of 32 will do."""

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        """From H x W x 3 BGR in 0..255 to each stride's face scores, object scores and boxes, as 1 x cells x n."""


class TorchYuNet:
    """Runs the published file at any size, and needs no ONNX Runtime, whose builds send usage data by default."""

    fixed_size: tuple[int, int] | None = None

    def __init__(self, path: Path) -> None:
        messages = _onnx_messages()
        graph = messages["ModelProto"].FromString(path.read_bytes()).graph
        types = {messages["TensorProto"].FLOAT: "<f4", messages["TensorProto"].INT64: "<i8"}
        self.constants = {
            each.name: torch.tensor(np.frombuffer(each.raw_data, types[each.data_type]).reshape(each.dims))
            for each in graph.initializer
        }
        self.nodes = [(node, {each.name: list(each.ints) or each.i for each in node.attribute}) for node in graph.node]

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        values = self.constants | {"input": torch.from_numpy(pixels)[None].permute(0, 3, 1, 2)}
        with torch.autocast("cpu", enabled=False):
            for node, attributes in self.nodes:
                inputs = [values[name] for name in node.input]
                values[node.output[0]] = _OPERATORS[node.op_type](*inputs, **attributes)
        return [values[name].numpy() for name in _OUTPUTS]


def _onnx_messages() -> dict[str, Any]:
    """The format's definition alone: importing all of `onnx` takes a second."""
    package = find_spec("onnx")
    assert package and package.origin
    return runpy.run_path(str(Path(package.origin).with_name("onnx_ml_pb2.py")))


class OnnxYuNet:
    """Runs any file with YuNet's input and outputs, such as its quantised versions."""

    def __init__(self, path: Path) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise CalotypeError(f"Running {path} needs ONNX Runtime: pip install 'calotype[onnx]'.") from None
        try:
            self.session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise CalotypeError(f"Cannot load the detector {path}: {error}. {_REMEDY}") from None
        inputs, outputs = self.session.get_inputs(), {output.name for output in self.session.get_outputs()}
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or not outputs.issuperset(_OUTPUTS):
            raise CalotypeError(f"{path} does not have YuNet's input and outputs. {_REMEDY}")
        self.input = inputs[0].name
        height, width = inputs[0].shape[2:]
        self.fixed_size = (height, width) if isinstance(height, int) and isinstance(width, int) else None

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        outputs: list[np.ndarray] = self.session.run(_OUTPUTS, {self.input: pixels.transpose(2, 0, 1)[None]})
        return outputs
