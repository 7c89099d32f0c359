"""Still images: read upright and in known colours, and written whole."""

from calotype.media.images.picture import Picture
from calotype.media.images.reading import (
    ImageLike,
    as_picture,
    as_rgb,
    decode_grey,
    decode_rgb,
    read_grey,
    read_picture,
    read_rgb,
)
from calotype.media.images.survey import survey_images, survey_pairs
from calotype.media.images.writing import write_image, write_picture

__all__ = [
    "ImageLike",
    "Picture",
    "as_picture",
    "as_rgb",
    "decode_grey",
    "decode_rgb",
    "read_grey",
    "read_picture",
    "read_rgb",
    "survey_images",
    "survey_pairs",
    "write_image",
    "write_picture",
]
