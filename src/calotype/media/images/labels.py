"""Words on a picture."""

import numpy as np
from PIL import Image, ImageDraw


def labelled(pixels: np.ndarray, text: str) -> np.ndarray:
    image = Image.fromarray(pixels).convert("RGB")
    ImageDraw.Draw(image).text((6, 4), text, "white", font_size=15, stroke_width=2, stroke_fill="black")
    return np.array(image)
