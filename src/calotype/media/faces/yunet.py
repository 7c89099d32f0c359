"""The YuNet face detector of OpenCV's model zoo, run from the user's ONNX file."""

from pathlib import Path

import numpy as np

from calotype.errors import CalotypeError
from calotype.media.faces.boxes import Box, resize

_STRIDES = (8, 16, 32)
_OUTPUTS = [f"{name}_{stride}" for stride in _STRIDES for name in ("cls", "obj", "bbox")]
_DEFAULT_SIDE = 640
_LEAST_SCORE = 0.7
_REMEDY = "Give a YuNet file such as face_detection_yunet_2023mar.onnx, or leave --detector out."


class YuNet:
    """A `Detector` that also finds turned and small faces."""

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
        self.height, self.width = (n if isinstance(n, int) else _DEFAULT_SIDE for n in inputs[0].shape[2:])

    def __call__(self, picture: np.ndarray) -> list[Box]:
        scale = min(self.height / picture.shape[0], self.width / picture.shape[1])
        height, width = (max(round(side * scale), 1) for side in picture.shape[:2])
        canvas = np.zeros((1, 3, self.height, self.width), np.float32)
        canvas[0, ::-1, :height, :width] = resize(picture, width, height).transpose(2, 0, 1)  # BGR
        outputs = iter(self.session.run(_OUTPUTS, {self.input: canvas}))
        candidates = []
        for stride in _STRIDES:
            is_face, is_object, shapes = next(outputs), next(outputs), next(outputs)
            scores = np.sqrt(is_face.clip(0, 1) * is_object.clip(0, 1)).ravel()
            for cell in np.flatnonzero(scores >= _LEAST_SCORE):
                row, column = divmod(int(cell), self.width // stride)
                right, down, *log_sides = shapes[0, cell].tolist()
                face = np.array([column + right, row + down, np.exp(log_sides).mean()]) * stride / scale
                candidates.append((scores[cell], Box.around(*face.tolist())))
        faces: list[Box] = []
        for _, box in sorted(candidates, reverse=True):
            if not any(box.distance(better) < 0.5 for better in faces):
                faces.append(box)
        return faces
