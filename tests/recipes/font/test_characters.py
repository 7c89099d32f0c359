import json

import pytest

from calotype.errors import CalotypeError
from calotype.recipes.font.glyphs.characters import choose_characters, read_characters


def read(path, content):
    path.write_bytes(content.encode())
    return read_characters(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "湖 A\r\ne\u0301\u3000湖\u200b\uf900\n"),
        ("a.txt", "U+6E56\nU+0041\nU+00E9\nU+F900\n"),
        ("a.txt", '["6E56", "41", "E9", "F900"]'),
        ("a.JSON", json.dumps(["湖", "A", " ", "e\u0301", "\uf900"])),
        ("a.json", '[28246, "0x41", "U+00e9", 63744, 65]'),
    ],
)
def test_character_lists(tmp_path, name, content):
    assert read(tmp_path / name, content) == ["湖", "A", "é", "\uf900"]


@pytest.mark.parametrize(
    "content", ["```text\r\n湖`~\r\n```\r\n", "~~~\n湖`~\n~~~", "```湖`~```", '```json\n["6E56", "`", "~"]\n```']
)
def test_a_markdown_fence_is_left_out(tmp_path, caplog, content):
    assert read(tmp_path / "a.txt", content) == ["湖", "`", "~"]
    assert "Markdown fence" in caplog.text


def test_brackets_in_plain_text_are_characters(tmp_path):
    assert read(tmp_path / "a.txt", "[]{}1") == list("[]{}1")


@pytest.mark.parametrize("content", ['["word"]', "[1114112]", '["D800"]', "[true]", '{"a": 1}', "[]", '["41"'])
def test_bad_character_lists(tmp_path, content):
    with pytest.raises(CalotypeError, match=r"list\.json"):
        read(tmp_path / "list.json", content)


@pytest.mark.parametrize(
    ("names", "count", "sample"),
    [
        ("GB 2312", 7444, "你们这齄。"),
        ("gb2312-1", 3755, "啊座"),
        ("jis-1", 2965 + 83 + 86 + 1, "亜腕あンー"),
        ("hangul", 2350, "가힝"),
        ("latin-1, ascii", 94 + 94, "A~¡ÿ"),
    ],
)
def test_named_sets(names, count, sample):
    characters = choose_characters(names)
    assert len(characters) == count and set(sample) <= set(characters)


def test_an_unknown_set_lists_the_known_ones():
    with pytest.raises(CalotypeError, match=r"gb2313 is neither a file.*gb2312"):
        choose_characters("gb2313")
