"""A portrait to try models on."""

from pathlib import Path
from shutil import copyfile


def write_portrait(folder: Path) -> Path:
    """The US Navy's photo of Grace Hopper, which is in the public domain and comes with matplotlib."""
    from matplotlib import get_data_path

    return copyfile(Path(get_data_path(), "sample_data/grace_hopper.jpg"), folder / "portrait.jpg")
