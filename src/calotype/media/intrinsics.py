"""A camera's intrinsic matrix, as calibration tools and people write it."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calotype.errors import CalotypeError
from calotype.media.arrays import read_array
from calotype.media.text import read_text

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# The names that Open3D, OpenCV, ROS, BOP and KITTI's converters give the matrix, before its bracketed values.
_NAMED_MATRIX = re.compile(
    r"""\b(?:intrinsic_matrix|camera_?matrix|intrinsics?|cam_K|K)["']?\s*[:=][^\[]*?(\[\s*\[.*?\]\s*,?\s*\]|\[.*?\])""",
    re.IGNORECASE | re.DOTALL,
)
_PARAMETERS = ("f_?x|fl_x", "f_?y|fl_y", "c_?x|ppx", "c_?y|ppy")


def read_intrinsics(path: Path) -> NDArray[np.float64]:
    """[[fx, skew, cx], [0, fy, cy], [0, 0, 1]] in pixels."""
    values = (
        read_array(path).ravel().tolist()
        if path.suffix.lower() == ".npy"
        else _numbers(read_text(path), path)
    )
    if len(values) == 4:
        fx, fy, cx, cy = values
        values = [fx, 0, cx, 0, fy, cy, 0, 0, 1]
    if len(values) not in (9, 12, 16):
        raise CalotypeError(f"{path} holds {len(values)} numbers. Write a 3x3 matrix, or 'fx fy cx cy'.")
    matrix = np.array(values, np.float64).reshape(-1, 3 if len(values) == 9 else 4)[:3, :3]
    if not matrix[:2, 2].any():  # Open3D and MATLAB store it by columns.
        matrix = matrix.T
    lower = [matrix[1, 0], *matrix[2]]
    if not (np.isfinite(matrix).all() and np.allclose(lower, [0, 0, 0, 1]) and matrix.diagonal().min() > 0):
        raise CalotypeError(
            f"{path} is not an intrinsic matrix: {matrix.tolist()}. Write the rows 'fx 0 cx', '0 fy cy' and '0 0 1'."
        )
    return matrix.copy()


def _numbers(text: str, path: Path) -> list[float]:
    text = re.sub("#.*", "", text).replace("\N{MINUS SIGN}", "-")
    if len(matrices := _NAMED_MATRIX.findall(text)) > 1:
        raise CalotypeError(f"{path} holds {len(matrices)} matrices. Keep only this camera's.")
    if matrices:
        return _rows(matrices[0], path)
    named = [
        re.findall(rf"""(?i)\b(?:{names})["']?[\s:=,;]+({_NUMBER}(?:,\d+\b)?)""", text)
        for names in _PARAMETERS
    ]
    if all(len(found) == 1 for found in named):
        return [float(found[0].replace(",", ".")) for found in named]
    return _rows(text, path)


def _rows(text: str, path: Path) -> list[float]:
    rows: list[Any] = []
    for number, line in enumerate(text.split("\n"), start=1):
        cells = _cells(line)
        if all(re.fullmatch(_NUMBER, cell) for cell in cells):
            rows += map(float, cells)
        elif rows or re.fullmatch(_NUMBER, cells[0]):  # Words may stand only above the numbers.
            raise CalotypeError(
                f"{path}, line {number}: {line.strip()!r:.80} is not a row of numbers. Mend it."
            )
    return rows


def _cells(line: str) -> list[str]:
    # A comma between digits is a decimal mark only where something else parts the numbers.
    parted = re.findall(r"[^\s;|\[\]()\"']+", line)
    if len(parted) >= 3 and all(re.fullmatch(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?", cell) for cell in parted):
        return [cell.replace(",", ".") for cell in parted]
    return [piece for cell in parted for piece in cell.split(",") if piece]
