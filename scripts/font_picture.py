"""Draw docs/pictures/font.png: python scripts/font_picture.py REAL.ttf DRAWN.ttf [REAL.ttf DRAWN.ttf ...]

Each DRAWN.ttf is what `calotype predict font --text` wrote for the characters below, none of which was a reference.
"""

import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

PICTURE = Path(__file__).resolve().parents[1] / "docs/pictures/font.png"
LARGE, TEXT = "永林海道", "不他就子主看能天又想什然分高水定向物如外重四路新五度第次"
SIZE, TEXT_SIZES, GAP = 200, (28, 16), 16

if __name__ == "__main__":
    pairs = list(zip(sys.argv[1::2], sys.argv[2::2], strict=True))
    width, height = len(LARGE) * SIZE + 3 * GAP, SIZE + sum(TEXT_SIZES) + 4 * GAP
    page = Image.new("L", (2 * width, len(pairs) * height), 255)
    pen = ImageDraw.Draw(page)
    for row, pair in enumerate(pairs):
        for column, font in enumerate(pair):
            x, y = column * width + GAP, row * height
            for text, size in [(LARGE, SIZE), *((TEXT, size) for size in TEXT_SIZES)]:
                y += size + GAP
                pen.text((x, y - 0.12 * size), text, 0, ImageFont.truetype(font, size), "ls")
    page.quantize(16).save(PICTURE, optimize=True)
