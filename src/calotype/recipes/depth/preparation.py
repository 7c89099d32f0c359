"""`calotype prepare depth`: a data folder of generated scenes."""

import logging
from pathlib import Path

import numpy as np
from PIL import Image

from calotype.engine.storage.prepared_data import preparing
from calotype.errors import CalotypeError, UsageError
from calotype.media.depth import write_depth
from calotype.media.files.background import WriteBehind
from calotype.media.files.finding import IMAGE_SUFFIXES, Skipped, find_files, warn_of
from calotype.media.images import read_rgb, write_image
from calotype.recipes.depth.scenes.rendering import generate_scene

log = logging.getLogger(__name__)

_SHAPE = (240, 320)
_MOST_SCENES = 1_000_000
_MOST_PHOTOS = 1000
_TEXTURE_SIDE = 512
_HELD_SHARE, _MOST_HELD = 0.05, 48
_FARTHEST = 60  # Metres. Larger scenes are scaled down, so that 16 bits hold their millimetres.


def prepare_scenes(sources: list[Path], out: Path, *, scenes: int, seed: int, overwrite: bool) -> None:
    """Write `scenes` training frames, and a few more for validation and for tests, as `out`/SPLIT/{rgb,depth}/N."""
    if not 1 <= scenes <= _MOST_SCENES:
        raise UsageError(f"--scenes is {scenes}. Give a number from 1 to {_MOST_SCENES:,}.")
    if seed < 0:
        raise UsageError(f"--seed is {seed}. Give a number from 0.")
    held = min(int(scenes * _HELD_SHARE) + 1, _MOST_HELD)
    counts = {"train": scenes, "val": held, "test": held}
    with preparing(out, "depth", sources=sources, overwrite=overwrite) as (folder, manifest), WriteBehind() as writer:
        photos = _textures(sources)
        for stream, (split, count) in enumerate(counts.items()):
            for number in range(count):
                colour, depth = generate_scene(photos, _SHAPE, np.random.default_rng([seed, stream, number]))
                depth *= min(_FARTHEST / depth.max(), 1)
                writer.submit(write_image, folder / split / "rgb" / f"{number}.jpg", colour)
                writer.submit(write_depth, folder / split / "depth" / f"{number}.png", depth, 1000)
                if number % 500 == 499:
                    log.info("Made %d of %d scenes.", number + 1, count)
        manifest.update(scenes=counts, seed=seed, photos=len(photos))
    log.info("Wrote %d training, %d validation and %d test scenes to %s.", *counts.values(), out)


def _textures(sources: list[Path]) -> list[np.ndarray]:
    paths = [path for source in sources for path in find_files(source, IMAGE_SUFFIXES)]
    photos, skipped = [], []
    for path in paths[:: len(paths) // _MOST_PHOTOS + 1]:
        try:
            photo = Image.fromarray(read_rgb(path))
        except CalotypeError as error:
            skipped.append(Skipped(path, str(error).removeprefix(f"{path} ")))
        else:
            photos.append(np.array(photo.resize((_TEXTURE_SIDE, _TEXTURE_SIDE))))
    warn_of(skipped)
    if not photos:
        raise CalotypeError(
            "Scenes are textured with photos, and none was found. Give a folder of any photos: "
            "calotype prepare depth PHOTOS --out DATA. Your own RGB-D frames need no preparing."
        )
    return photos
