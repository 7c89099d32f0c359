"""Our own parsers, on changed and cut-off files: a result or our own error, in bounded time and memory."""

import io
import tracemalloc
from contextlib import suppress
from time import process_time

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calotype.errors import CalotypeError
from calotype.media.calibration import read_calibration
from calotype.media.intrinsics import read_intrinsics
from calotype.media.text.tables import read_attributes, read_partition
from calotype.media.weights.tensorflow import read_bundle
from calotype.recipes.font.sheets import layout
from calotype.recipes.font.sheets.reading import photos_in, read_sheets
from calotype.recipes.font.sheets.template import write_template
from tests.recipes.font.photos import printed
from tests.shared import REFERENCE

# Far above what any case needs: these catch a loop without end and a claimed size that is believed, not slowness.
MOST_SECONDS, MOST_BYTES = 60, 2**29
POSE = "0 -1 0 0.1 0 0 -1 0.2 1 0 0 0.3"


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [("file", "Smiling"), ("a.jpg", True), ("b.jpg", 0)]:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


FILES = {
    "attributes.csv": (read_attributes, b'2\nfile;Smiling;Young\n"a;1.jpg";1;no\nb.jpg;0;yes\n'),
    "categories.csv": (read_attributes, b"file,hair\na.jpg,red\nb.jpg,black\nc.jpg,red\n"),
    "attributes.xlsx": (read_attributes, workbook()),
    "partition.txt": (read_partition, b"a.jpg 0\nb.jpg 1\nc.jpg 2\n"),
    "matrix.txt": (read_intrinsics, b"525 0 319.5\n0 5.25e2 239.5\n0 0 1\n"),
    "named.txt": (read_intrinsics, b"fx = 525, fy = 525, cx = 319.5, cy = 239.5\n"),
    "open3d.json": (read_intrinsics, b'{"width": 640, "intrinsic_matrix": [525, 0, 0, 0, 525, 0, 319.5, 239.5, 1]}'),
    "pose.txt": (read_calibration, POSE.encode()),
    "kitti.txt": (
        read_calibration,
        f"P2: 7 0 6 4 0 7 1 0 0 0 1 0\nR0_rect: 1 0 0 0 1 0 0 0 1\nTr_velo_to_cam: {POSE}".encode(),
    ),
}


def altered(content):
    """Some bytes replaced by others, or the end cut off."""
    junk = st.binary(max_size=4) | st.text('0123456789eE+-.,;:"[]{}# \t\n', max_size=12).map(str.encode)
    spans = st.tuples(st.integers(0, len(content)), st.sampled_from([0, 1, 4, len(content)]), junk)
    return spans.map(lambda span: content[: span[0]] + span[2] + content[span[0] + span[1] :])


def check(read, path, content, examples):
    path.write_bytes(content)
    assert read(path) is not None

    @settings(max_examples=examples)
    @given(altered(content))
    def attempt(changed):
        path.write_bytes(changed)
        began = process_time()
        tracemalloc.start()
        try:
            with suppress(CalotypeError):
                read(path)
            assert tracemalloc.get_traced_memory()[1] < MOST_BYTES and process_time() - began < MOST_SECONDS
        finally:
            tracemalloc.stop()

    attempt()


@pytest.mark.parametrize("name", FILES)
def test_tables_and_cameras(name, tmp_path):
    read, content = FILES[name]
    check(read, tmp_path / name, content, 60)


@pytest.mark.shared
def test_a_tensorflow_bundle(tmp_path):
    folder, data = REFERENCE / "face/tiny_run/model", "model-1.data-00000-of-00001"
    (tmp_path / data).write_bytes((folder / data).read_bytes())

    def read(index):
        return read_bundle(index, lambda key: key.endswith("VARIABLE_VALUE") and "counter" not in key)

    check(read, tmp_path / "model-1.index", (folder / "model-1.index").read_bytes(), 30)


@given(st.binary(max_size=40) | altered(layout.codes_of("ab湖")[0].encode()))
def test_a_sheets_code_is_read_or_passed_over(content):
    code = layout.decode(content)
    assert code is None or layout.decode(code.encode()) == code


@pytest.mark.parametrize("suffix", [".pdf", ".jpg"])
def test_a_sheet(suffix, tmp_path):
    write_template("ab", tmp_path / "sheet.pdf", None, overwrite=False)
    page = printed(tmp_path / "sheet.pdf")[0]
    page.thumbnail((1600, 1600))
    page.save(tmp_path / "sheet.jpg")

    def read(path):
        return [read_sheets(photo, source) for source, photo in photos_in(path)]

    check(read, tmp_path / f"altered{suffix}", (tmp_path / f"sheet{suffix}").read_bytes(), 3)
