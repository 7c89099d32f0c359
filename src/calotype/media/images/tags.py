"""What a photo says about itself: its date, camera, author, place and print resolution."""

from dataclasses import dataclass, field
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base

INCHES = 2
"""EXIF's code for that unit of resolution."""


@dataclass(frozen=True)
class Tags:
    """Three EXIF directories, each from tag number to value. They stay true when the pixels change."""

    general: dict[int, Any] = field(default_factory=dict)
    """The camera's make and model, the author and the copyright."""
    shot: dict[int, Any] = field(default_factory=dict)
    """The date, exposure and lens."""
    location: dict[int, Any] = field(default_factory=dict)
    dpi: tuple[float, float] | None = None

    def entries(self) -> dict[int, Any]:
        """All of it, as entries of a file's first directory."""
        entries = dict(self.general)
        if self.shot:
            entries[IFD.Exif] = self.shot
        if self.location:
            entries[IFD.GPSInfo] = self.location
        if self.dpi:
            entries[Base.XResolution], entries[Base.YResolution] = self.dpi
            entries[Base.ResolutionUnit] = INCHES
        return entries

    def exif(self) -> bytes:
        """The block that a JPEG holds; empty if there are no tags."""
        exif = Image.Exif()
        exif.update(self.entries())
        return exif.tobytes() if exif else b""
