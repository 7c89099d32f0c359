# ruff: noqa: RUF001 (Other alphabets are the point.)

import pytest
from hypothesis import given
from hypothesis import strategies as st

from calotype.errors import CalotypeError
from calotype.media.text.reading import read_text
from calotype.media.text.yaml_json import dump_yaml, parse_yaml, read_json, read_yaml


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"])
def test_any_unicode_encoding_and_line_end(saved, encoding, ending):
    text = "name: café 写真 一\nsteps: 3\n"
    assert read_text(saved(text.replace("\n", ending).encode(encoding))) == text


@given(st.text(st.characters(exclude_categories=["Cc", "Cs"], exclude_characters="\ufeff")))
def test_any_text_in_utf8_or_with_a_mark_is_read_exactly(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32"):
        path.write_bytes(text.encode(encoding))
        assert read_text(path) == text


@pytest.mark.parametrize(
    "text", ["", "BMI,file\n", "a: +AGE-\n", "a: ~{x~}\n", "# coding: cp1252\nname: café\n", "§±¶©®¼½¾¿¡"]
)
def test_utf8_that_resembles_something_else(saved, caplog, text):
    assert read_text(saved(text)) == text and not caplog.text


@pytest.mark.parametrize("line", ["Größe, café, 5 €", "zoé.jpg", "José,1", "Niño,0", "Ação", "“fine”"])
def test_western_text_is_read_with_a_warning(saved, caplog, line):
    assert read_text(saved(f"file\n{line}".encode("cp1252"))) == f"file\n{line}"
    assert "not UTF-8 (line 2)" in caplog.text


def test_a_wrong_guess_is_shown(saved, caplog):
    read_text(saved(b"file\n" + "Uśmiech".encode("cp1250")))
    assert "If 'Uœmiech' looks wrong, save the file as UTF-8" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        "file\n眼镜".encode("gbk"),
        "file\nカメラ".encode("shift_jis"),
        "file\n사진".encode("cp949"),
        "file\n眼鏡".encode("big5"),
        "file\nпляж".encode("cp1251"),
        "abc123\nа б в г д е ё ж з и й".encode("cp1251"),
        "file\nπαραλία".encode("cp1253"),
        "file\nחיוך".encode("cp1255"),
        "file\nابتسامة".encode("cp1256"),
        "é\n".encode() + "é".encode("cp1252"),
        b"a longer first line\nwith a \0",
    ],
)
def test_text_that_could_be_misread_is_refused_at_its_line(saved, content):
    with pytest.raises(CalotypeError, match=r"file\.txt, line 2: .* UTF-8"):
        read_text(saved(content))


def test_workbooks_missing_files_and_huge_files_are_named(saved, tmp_path):
    with pytest.raises(CalotypeError, match="Save it as CSV"):
        read_text(saved(b"PK\x03\x04"))
    with pytest.raises(CalotypeError, match=r"Cannot read .*gone\.txt"):
        read_text(tmp_path / "gone.txt")
    with pytest.raises(CalotypeError, match="limit of 1 MB"):
        read_yaml(saved(b"#" * (2**20 + 1)))


def test_yaml_follows_version_1_2():
    text = "lr: 2e-4\nflag: no\nday: 2024-01-31\ntime: 1:30\nmode: 010\nsign: =\nbase: &b {a: 1}\nmore: {<<: *b}"
    assert parse_yaml(text, "x") == {
        **{"lr": 0.0002, "flag": "no", "day": "2024-01-31", "time": "1:30", "mode": 10, "sign": "="},
        **{"base": {"a": 1}, "more": {"a": 1}},
    }


def test_yaml_pasted_from_a_web_page(saved):
    assert read_yaml(saved("optim:\n\xa0\xa0lr:\xa01e-3\n")) == {"optim": {"lr": 0.001}}


ALIAS_BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", 'line 3: found duplicate key "a"'),
        ("a:\n\tb: 1", "line 2: .*spaces in place of tabs"),
        ('a: 1\nb: "C:\\Users"', "line 2: .*single quotes"),
        ("a: 1\nb: !!python/object/apply:os.getcwd []", "line 2: could not determine a constructor"),
        ("a: 1\nb: !!int one", "line 2: this value cannot be read"),
        ("a: 1\nb: \x07", "line 2: there is a control character"),
        ("```yaml\na: 1\n```", "line 1: found character '`'"),
        ("a: &a [*a]", "line 1: the alias .a contains itself"),
        ("a: " + "[" * 60, "line 1: nesting is past the limit"),
        (ALIAS_BOMB, "line 16: .*limit of 200,000 values"),
    ],
)
def test_yaml_errors_name_the_line(text, message):
    with pytest.raises(CalotypeError, match=f"settings, {message}"):
        parse_yaml(text, "settings")


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()


@given(st.dictionaries(st.text(), SCALARS | st.lists(SCALARS, max_size=3), max_size=4))
def test_dumped_yaml_reads_back_the_same_and_in_order(value):
    assert list(parse_yaml(dump_yaml(value), "x").items()) == list(value.items())


@given(st.lists(st.sampled_from([*"a1 \n:-[]{},&*!?|>'\"%#\\", "<<", "!!set ", "!!omap ", "---"])).map("".join))
def test_any_text_is_yaml_or_our_error(text):
    try:
        parse_yaml(text, "settings")
    except CalotypeError as error:
        assert str(error).startswith("settings")


def test_json(saved):
    assert read_json(saved('{"湖": [1]}'.encode("utf-16"))) == {"湖": [1]}
    for content, message in {
        '{"a": 1,\n"b"}': "line 2",
        '{"a": 1, "a": 2}': "'a' twice",
        "[" * 10**5: "deeply",
    }.items():
        with pytest.raises(CalotypeError, match=message):
            read_json(saved(content))
