import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calotype.errors import CalotypeError
from calotype.media.text.tables import read_attributes, read_partition

RIGHT = {"a.png": {"Warm": True, "Old": False}, "b 2.JPG": {"Warm": False, "Old": True}}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def labels(table):
    rows = [dict(zip(table.names, row, strict=True)) for row in table.values.tolist()]
    return dict(zip(table.files, rows, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "2\nWarm Old \na.png  1 -1\nb 2.JPG -1  1\n",
        "file\tWarm\tOld\r\na.png\tyes\tNo\r\nb 2.JPG\tn\tY\r\n".encode("utf-16"),
        "sep=;\nLabels, version 1;;\n;;\nDatei;Warm;Old\na.png;WAHR;FALSCH\n;;\nb 2.JPG;0,0;1,0\n",
        ",image_id,Warm,Old\n0,a.png,1.0,0.0\n1,b 2.JPG,0.0,1.0\n",
        "#,name,Warm,Old\n1,a.png,1,0\n2,b 2.JPG,0,1\n",
        "Old, Warm, path,,\n-1, +1, a.png,,\n1, \N{MINUS SIGN}1, b 2.JPG,,\n",
        '"Warm" "Old"\n"a.png" TRUE FALSE\n"b 2.JPG" FALSE TRUE\n',
        "# file Warm Old\na.png 1 0\n# c.png 1 1\nb 2.JPG 0 1\n",
        "file,Warm,Old\n# checked twice\na.png,1,0\nfile,Warm,Old\nb 2.JPG,0,1\na.png,1,0\n",
        "file,Warm,Old\n,(y/n),(y/n)\na.png,1,0\nb 2.JPG,0,1\nTotal,1,1\n",
        "| file | Warm | Old |\n|---|---|---|\n| a.png | 1 | 0 |\n| b 2.JPG | 0 | 1 |\n",
        'file,Warm,age,Old,notes\na.png,1,31,0,"two\nlines; ""here"""\nb 2.JPG,0,45,1,\n',
    ],
)
def test_every_way_of_saving_gives_the_same_labels(saved, content):
    assert labels(read_attributes(saved(content))) == RIGHT


def test_without_a_header_columns_are_numbered(saved):
    assert labels(read_attributes(saved("a.png 1 0\nb.png 0 0\n"))) == {
        "a.png": {"0": True, "1": False},
        "b.png": {"0": False, "1": False},
    }


@pytest.mark.parametrize("separator", ["\t", ", "])
def test_a_heading_may_hold_a_word_for_no(saved, separator):
    table = read_attributes(saved(f"file{separator}No Beard\na.png{separator}1\n"))
    assert labels(table) == {"a.png": {"No Beard": True}}


def test_files_may_lack_suffixes_and_use_backslashes(saved):
    assert read_attributes(saved("id,Warm\n0,1\n1,0\n2,1\n")).files == ["0", "1", "2"]
    assert read_attributes(saved("Labels\nfile;Warm\nx\\a;1\n#b;0\n")).files == ["x/a", "#b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("file,Warm,Old\na.png,1\nb.png,0,1\nc.png,0,1", "line 2: there are 2 columns, not 3"),
        ("file,Warm,Old\na.png,1,0\nb.png,0,1,1\nc.png,0,1", "line 3: there are 4 columns, not 3"),
        ("```csv\nfile,Warm\na.png,1\nb.png,0\n```", "line 5: there are 1 columns, not 2, in '```'"),
        ("file,Warm\na.png,1,0\n", "line 2: there are 3 columns, but line 1 names 2"),
        ("title\n\nfile,Warm\na.png,1\n\nb.png,maybe\nc.png,0", "line 6: column Warm is 'maybe'"),
        ("file,Warm\na.png,1\nb.png,\nc.png,0", "line 3: column Warm is empty"),
        ("file,Warm\na.png,-1\nb.png,0\nc.png,-1", "line 3: .*mixes 0 and -1"),
        ("file,Warm\na.png,1\nb.png,0\na.png,0", "line 4: a.png has other values on line 2"),
        ("file,Warm,WARM\na.png,1,0", "line 1: two columns are named 'WARM'"),
        ("file,,Old\na.png,1,0", "line 1: column 2 has no name"),
        ("file,Warm\n,1\nb.png,0", "line 2: the file name is missing"),
        ('file,Warm\na.png,1\n"b.png,0\nc.png,1', "line 3: a quotation mark"),
        ("Warm,Old\n1,0\n0,1", "line 2: no column holds file names"),
        ("file,Warm,Old\na.png,1,-", "line 2: column Old is '-'"),
        ("file,Warm\n", "has no row"),
    ],
)
def test_a_bad_row_names_its_line(saved, content, message):
    with pytest.raises(CalotypeError, match=rf"table\.csv,? {message}"):
        read_attributes(saved(content))


def test_a_stale_count_is_reported(saved, caplog):
    assert read_attributes(saved("3\nWarm\na.png 1\n")).files == ["a.png"]
    assert "promises 3 rows, but there are 1" in caplog.text


def test_choosing_columns(saved):
    path = saved("file,Big_Nose,age,Hat,Old\na.png,1,31,1,0\nb.png,0,45,?,1\n")
    table = read_attributes(path, ["OLD", "big nose"])
    assert table.names == ["Old", "Big_Nose"] and table.values.tolist() == [[False, True], [True, False]]
    assert table.select(["big_nose"]).values.tolist() == [[True], [False]]
    for name, message in {"age": "line 2: column age is '31'", "Bald": "The table has: Big_Nose, Old"}.items():
        with pytest.raises(CalotypeError, match=message):
            read_attributes(path, [name])


@pytest.mark.parametrize(("limit", "word"), [("ROWS", "rows"), ("COLUMNS", "columns"), ("CELLS", "cells")])
def test_limits(saved, monkeypatch, limit, word):
    monkeypatch.setattr(f"calotype.media.text.rows.MAX_TABLE_{limit}", 2)
    with pytest.raises(CalotypeError, match=f"limit of 2 {word}"):
        read_attributes(saved("file,Warm,Old\na.png,1,0\nb.png,0,1\n"))


@pytest.mark.parametrize(
    "content",
    [
        "a.jpg 0\nb.jpg 1\nc.jpg 2\n",
        "image_id,partition\na.jpg,0\nb.jpg,1\nc.jpg,2\n",
        "file;Warm;Split\na.jpg;1;Train\nb.jpg;0;val\nc.jpg;1;TEST\n",
    ],
)
def test_partitions(saved, content):
    assert read_partition(saved(content)) == {"a.jpg": 0, "b.jpg": 1, "c.jpg": 2}


def test_a_bad_split_names_its_line(saved):
    with pytest.raises(CalotypeError, match=r"line 1: .* is '3'"):
        read_partition(saved("a.jpg 3\nb.jpg 1\nc.jpg 2\n"))


@st.composite
def tables(draw):
    """A table's lines, the number of those above its rows, and its labels."""
    names = ["Warm", "Old", "5_o_Clock", "Café"][: draw(st.integers(1, 4))]
    row = st.fixed_dictionaries(dict.fromkeys(names, st.booleans()))
    right = {f"{index}.jpg": values for index, values in enumerate(draw(st.lists(row, min_size=3, max_size=6)))}
    separator = draw(st.sampled_from([",", ";", "\t", "  "]))
    spellings = draw(st.sampled_from([("-1", "1"), ("0", "1"), ("FALSE", "TRUE"), ("no", "yes")]))
    top = [str(len(right)), " ".join(names)] if separator == "  " else [separator.join(["file", *names])]
    top = draw(st.sampled_from([[], ["Our labels", ""]])) + top
    rows = [separator.join([file, *(spellings[values[name]] for name in names)]) for file, values in right.items()]
    return top + rows, len(top), right


def labels_or_none(path):
    try:
        return labels(read_attributes(path))
    except CalotypeError as error:
        assert str(error).startswith(str(path))
        return None


@given(tables(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"]), st.data())
def test_a_truncated_table_gives_whole_right_rows_or_our_error(saved, table, encoding, ending, data):
    lines, _, right = table
    content = ending.join(lines).encode(encoding)
    assert labels(read_attributes(saved(content))) == right
    found = labels_or_none(saved(content[: data.draw(st.integers(0, len(content)))]))
    assert found is None or list(found.items()) == list(right.items())[: len(found)]


@given(tables(), st.data())
def test_an_altered_row_never_changes_or_loses_another(saved, table, data):
    lines, above, right = table
    row = data.draw(st.integers(0, len(right) - 1))
    line = lines[above + row]
    start = data.draw(st.integers(0, len(line)))
    stop = data.draw(st.integers(start, len(line)))
    lines[above + row] = line[:start] + data.draw(st.text(',;\t "\n#-01x\0é', max_size=3)) + line[stop:]
    found = labels_or_none(saved("\n".join(lines)))
    untouched = {file: values for file, values in right.items() if file != f"{row}.jpg"}
    assert found is None or {file: found.get(file) for file in untouched} == untouched


@given(tables(), st.data())
def test_any_altered_byte_gives_a_table_or_our_error(saved, table, data):
    lines, _, right = table
    content = bytearray("\n".join(lines).encode())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    found = labels_or_none(saved(bytes(content)))
    assert found is None or len(found.keys() & right.keys()) >= len(right) - 2


def test_categories_become_attributes_where_they_are_chosen_or_all_that_there_is(saved):
    alone = read_attributes(saved(b"picture;Hair\na.jpg;Dark brown\nb.jpg;red\nc.jpg;RED.\n"))
    assert alone.names == ["Hair_dark_brown", "Hair_red"] and alone.values.tolist() == [[1, 0], [0, 1], [0, 1]]
    mixed = saved(b"file,Smiling,sex\na.jpg,1,m\nb.jpg,0,f\nc.jpg,1,m\n")
    assert read_attributes(mixed).names == ["Smiling"]
    assert read_attributes(mixed, ["sex", "Smiling"]).values.tolist() == [[0, 1, 1], [1, 0, 0], [0, 1, 1]]
    assert read_attributes(mixed, ["sex_f"]).values.tolist() == [[0], [1], [0]]


@pytest.mark.parametrize("cells", [("1", "1", "maybe"), ("23", "23", "41"), ("red", "red", "")])
def test_slips_measures_and_gaps_are_no_categories(saved, cells):
    with pytest.raises(CalotypeError, match="column look"):
        read_attributes(saved("file,look\na.jpg,{}\nb.jpg,{}\nc.jpg,{}\n".format(*cells).encode()))


def test_a_workbooks_table_may_lie_behind_its_notes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Labels")
    for row in [("file", "No Beard"), ("a b.jpg", True), ("c.jpg", 0.0)]:
        sheet.append(row)
    book.save(tmp_path / "labels.xlsx")
    table = read_attributes(tmp_path / "labels.xlsx")
    assert (table.names, table.files, table.values.tolist()) == (["No Beard"], ["a b.jpg", "c.jpg"], [[1], [0]])
