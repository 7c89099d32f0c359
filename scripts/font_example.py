"""Make the font page's example, a synthetic photo of a sheet that is half filled in: python -m scripts.font_example"""

import io
import string
from pathlib import Path
from tempfile import TemporaryDirectory

from font_intuitive import font_files
from PIL import Image

from calotype.recipes.font.glyphs.characters import choose_characters
from calotype.recipes.font.sheets.template import write_template
from tests.recipes.font import photos

PICTURE = Path(__file__).resolve().parents[1] / "src/calotype/recipes/font/example.jpg"

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        characters, *_ = write_template(choose_characters("latin"), Path(folder, "a.pdf"), None, overwrite=False)
        page, *_ = photos.printed(Path(folder, "a.pdf"))
    for index, character in enumerate(characters):
        if character in string.ascii_letters:
            photos.write(page, index, character, font_files["Intuitive"])
    Image.open(io.BytesIO(photos.photograph(page, 0, turn=3, height=2000))).save(PICTURE, quality=60)
