"""Finding the images of a split: GOPRO_Large, REDS, any blurred and sharp folders, or sharp photos alone."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from calotype.errors import CalotypeError
from calotype.media.files.finding import IMAGE_SUFFIXES, SPLIT_NAMES, Skipped, find_files
from calotype.media.images import survey_images, survey_pairs
from calotype.recipes.deblur.settings import DataSettings
from calotype.restoration.pairs import Source

_SPLITS = {name: split for split, names in SPLIT_NAMES.items() for name in names}
_SPLIT_PREFIX = re.compile(f"^({'|'.join(_SPLITS)})[_-]")  # As in REDS's train_blur.
# In order of preference. REDS's compressed and shrunken variants come last, so they are known but not chosen.
_BLURRED = ("blur_gamma", "blur", "blurred", "blurry", "input", "lq", "low")
_SHARP = ("sharp", "gt", "target", "groundtruth", "ground_truth", "hq", "high")
_OTHER_VARIANTS = ("blur_comp", "blur_jpeg", "blur_bicubic", "sharp_bicubic")


@dataclass
class Split:
    sources: list[Source] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


class Layout:
    """The images under `root`, by split: train, val, test, or "" for those in no split's folder."""

    def __init__(self, root: Path, settings: DataSettings) -> None:
        if root.is_file():
            raise CalotypeError(f"{root} is a file. Give --data a folder, or use `calotype prepare deblur`.")
        self.root = root
        self._blurred = (settings.blurred_folder.lower(),) if settings.blurred_folder else _BLURRED
        self._sharp = (settings.sharp_folder.lower(),) if settings.sharp_folder else _SHARP
        self._known = {*self._blurred, *self._sharp, *_BLURRED, *_SHARP, *_OTHER_VARIANTS}
        self._named = bool(settings.blurred_folder)
        self.folders: dict[str, dict[Path, list[Path]]] = defaultdict(dict)
        files = defaultdict(list)
        for path in find_files(root, IMAGE_SUFFIXES):
            files[path.parent].append(path)
        if not files:
            raise CalotypeError(
                f"There are no images in {root}. Give --data a folder that holds blur/ and sharp/ folders, "
                "or sharp photos. `calotype prepare deblur` makes pairs from video."
            )
        for folder, paths in files.items():
            self.folders[self._split_of(folder)][folder] = paths

    def read(self, split: str) -> Split:
        """Pair and check the images of one split."""
        folders = self.folders.get(split, {})
        sides: dict[Path, dict[str, Path]] = defaultdict(dict)
        loose = []
        for folder, paths in folders.items():
            if side := self._side_of(folder):
                sides[side.parent][self._role(side.name)] = side
            else:
                loose += paths
        if not self._named and not any(named.keys() & set(self._blurred) for named in sides.values()):
            return self._photos([path for paths in folders.values() for path in paths], sides)
        result = Split(skipped=[Skipped(path, "in neither a blurred nor a sharp folder") for path in loose])
        for named in sides.values():
            self._add_pairs(result, named, split)
        return result

    def _photos(self, paths: list[Path], sides: dict[Path, dict[str, Path]]) -> Split:
        variants = [side for named in sides.values() for role, side in named.items() if role not in self._sharp]
        if variants:
            raise CalotypeError(
                f"{variants[0]} is not a folder that is used unasked. Name it with "
                "--set data.blurred_folder=NAME or data.sharp_folder=NAME, or move it away."
            )
        sizes, skipped = survey_images(paths)
        return Split([Source(None, path, path) for path in sizes], skipped)

    def _add_pairs(self, result: Split, named: dict[str, Path], split: str) -> None:
        blurred = next((named[role] for role in self._blurred if role in named), None)
        sharp = next((named[role] for role in self._sharp if role in named), None)
        if not (blurred and sharp):
            lacking = self._sharp[0] if blurred else self._blurred[0]
            reason = f"there is no folder {lacking} beside it"
            result.skipped += [Skipped(side, reason) for side in named.values()]
            return
        pairs, skipped = survey_pairs(blurred, sharp)
        # The split's name may also come below the side's, as in blur/train.
        result.sources += [
            Source(source, target, target.parent) for source, target in pairs if self._split_of(target.parent) == split
        ]
        result.skipped += [item for item in skipped if self._split_of(item.path.parent) == split]

    def _side_of(self, folder: Path) -> Path | None:
        """The outermost folder above `folder` whose name says that it is blurred or sharp."""
        side = self.root
        for part in folder.relative_to(self.root).parts:
            side /= part
            if self._role(part) in self._known:
                return side
        return None

    def _role(self, name: str) -> str:
        return name.lower() if name.lower() in self._known else _SPLIT_PREFIX.sub("", name.lower())

    def _split_of(self, folder: Path) -> str:
        for part in folder.relative_to(self.root).parts[:2]:
            prefix = _SPLIT_PREFIX.match(part.lower())
            if split := _SPLITS.get(prefix[1] if prefix else part.lower()):
                return split
        return ""
