"""The TIFF files that Pillow would truncate or refuse."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from calotype.errors import CalotypeError
from calotype.media.files.limits import check_pixels
from calotype.media.images.raw import RawImage, warn_of_other_images

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_WHITE_IS_ZERO = 0
_MODES = {_WHITE_IS_ZERO: "L", 1: "L", 2: "RGB", 5: "CMYK"}
_UNSPECIFIED, _PREMULTIPLIED = 0, 1
_MOST_CHANNELS = 8


@contextmanager
def first_page(file: BinaryIO, source: str) -> Iterator[Any]:
    import tifffile

    length = file.seek(0, 2)
    file.seek(0)
    with tifffile.TiffFile(file, name="image.tif") as tiff:
        page = tiff.pages.first
        if "DNGVersion" in page.tags or (page.is_reduced and page.subifds):
            raise CalotypeError(f"{source} is a camera raw file. Develop it and export it as TIFF or PNG.")
        check_pixels(page.imagewidth, page.imagelength * page.imagedepth, source)
        check_pixels(page.tilewidth or 1, page.tilelength * page.tiledepth or 1, source)
        # tifffile would fill the missing parts with black.
        ends = [offset + size for offset, size in zip(page.dataoffsets, page.databytecounts, strict=True)]
        if max(ends) > length or (page.photometric in _MODES and len(ends) < np.prod(page.chunked)):
            raise EOFError("some of its pixels are missing")
        yield page


def decode_tiff(file: BinaryIO, source: str) -> RawImage | None:
    """More than 8 bits a sample, or extra channels. Anything else is left to Pillow."""
    with first_page(file, source) as page:
        extra = page.extrasamples[0] if page.extrasamples else None
        plain_with_extra = page.bitspersample == 8 and page.photometric in _MODES and extra is not None
        if page.bitspersample <= 8 and not plain_with_extra:
            return None
        if (
            page.photometric not in _MODES
            or not len(_MODES[page.photometric]) <= page.samplesperpixel <= _MOST_CHANNELS
        ):
            raise CalotypeError(f"{source} is neither grey, RGB nor CMYK. Export it as RGB.")
        if page.parent.pages.is_multipage:
            warn_of_other_images(source)
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        orientation, profile = page.tags.valueof("Orientation"), page.tags.valueof("InterColorProfile")
    samples = np.concatenate(planes, axis=2) if len(planes) > 1 else planes[0]
    white = 2**page.bitspersample - 1 if samples.dtype == np.uint16 else None
    if page.photometric == _WHITE_IS_ZERO and samples.dtype.kind == "u":
        samples[..., 0] = (2**page.bitspersample - 1) - samples[..., 0]
    mode = _MODES[page.photometric]
    # An extra channel of no stated meaning is a scanner's infrared or a saved selection, not alpha.
    channels = len(mode) + (extra != _UNSPECIFIED)
    return RawImage(samples[..., :channels], mode, orientation, profile, extra == _PREMULTIPLIED, white)
