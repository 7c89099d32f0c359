"""A camera's intrinsic matrix, as calibration tools and people write it."""

import re
import unicodedata
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calotype.errors import CalotypeError
from calotype.media.files.arrays import read_array
from calotype.media.files.finding import IMAGE_SUFFIXES
from calotype.media.files.limits import MAX_INTRINSICS_BYTES
from calotype.media.text.reading import read_text

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
# The names that Open3D, OpenCV, ROS, BOP and KITTI's converters give the matrix, before its bracketed values.
_NAMED_MATRIX = re.compile(
    r"""\b(?:intrinsic_matrix|camera_?matrix|intrinsics?|cam_K|K)["']?\s*[:=][^\[]{0,200}"""
    r"(\[\s*\[.{0,2000}?\][\s,]*\]|\[.{0,2000}?\])",
    re.IGNORECASE | re.DOTALL,
)
_PARAMETERS = ("f_?x|fl_x", "f_?y|fl_y", "c_?x|ppx", "c_?y|ppy")


def read_intrinsics(path: Path) -> NDArray[np.float64]:
    """[[fx, skew, cx], [0, fy, cy], [0, 0, 1]] in pixels."""
    values = read_numbers(path)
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


def read_numbers(path: Path) -> list[float]:
    """The values of the one matrix in a text or .npy file, row by row."""
    if path.suffix.lower() == ".npy":
        return [float(value) for value in read_array(path).flat]
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise CalotypeError(f"{path} is a picture, not a matrix. Give a text file that holds the numbers.")
    text = unicodedata.normalize("NFKC", read_text(path, MAX_INTRINSICS_BYTES)).replace("\N{MINUS SIGN}", "-")
    text = re.sub(r"#(?![A-Z/0]+[!?]).*", "", text)  # A comment, unlike a spreadsheet's #DIV/0!
    text = re.sub(r"(?m)^[ \t]*```[A-Za-z]*[ \t]*$", "", text)  # A Markdown fence.
    if len(matrices := list(_NAMED_MATRIX.finditer(text))) > 1:
        raise CalotypeError(f"{path} holds {len(matrices)} matrices. Keep only this camera's.")
    if matrices:
        return _rows("\n" * text.count("\n", 0, matrices[0].start(1)) + matrices[0][1], path)
    named = [re.findall(rf"""(?i)\b(?:{names})["']?[\s:=,;]+({_NUMBER}(?:,\d+\b)?)""", text) for names in _PARAMETERS]
    if all(len(found) == 1 for found in named):
        return [float(found[0].replace(",", ".")) for found in named]
    values = _rows(text, path)
    headings = [re.search(rf"(?i)\b(?:{names})\b", text) for names in _PARAMETERS]
    places = [heading.start() for heading in headings if heading]
    if len(places) == len(values) == 4:
        return [values[sorted(places).index(place)] for place in places]
    return values


def _rows(text: str, path: Path) -> list[float]:
    rows: list[float] = []
    for number, line in enumerate(text.split("\n"), start=1):
        cells = _cells(line)
        numbers = [float(cell) for cell in cells if re.fullmatch(_NUMBER, cell)]
        if len(numbers) == len(cells):
            _refuse_accounting_style(line, cells, f"{path}, line {number}")
            rows += numbers
        elif rows or 2 * len(numbers) > len(cells):  # Words may stand only in a title.
            raise CalotypeError(f"{path}, line {number}: {line.strip()!r:.80} is not a row of numbers. Mend it.")
    return rows


def _refuse_accounting_style(line: str, cells: list[str], place: str) -> None:
    for enclosed in re.findall(r"\(\s*([^\s()]+)\s*\)", line):
        if enclosed.replace(",", ".") in cells:  # One number, unlike a tuple.
            raise CalotypeError(
                f"{place}: ({enclosed}) may be a spreadsheet's negative number. Write it without parentheses, "
                "and with a minus sign if it is negative."
            )


def _cells(line: str) -> list[str]:
    # A comma between digits is a decimal mark only where something else parts the numbers.
    parted = re.findall(r"[^\s;|\[\]()\"']+", line)
    if len(parted) >= 3 and all(re.fullmatch(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?", cell) for cell in parted):
        return [cell.replace(",", ".") for cell in parted]
    return [piece for cell in parted for piece in cell.split(",") if piece]
