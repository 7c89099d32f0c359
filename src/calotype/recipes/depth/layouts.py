"""Where the frames of a data folder lie: scene folders, KITTI's drives, or NYUv2's `.h5` files and split file."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calotype.errors import CalotypeError
from calotype.media.depth import DEPTH_SUFFIXES
from calotype.media.files.finding import (
    IMAGE_SUFFIXES,
    SPLIT_NAMES,
    Skipped,
    comparable,
    find_files,
    inside,
    pair_by_name,
)
from calotype.media.text.yaml_json import read_json

_FOLDERS = {
    "colour": ("rgb", "color", "colour", "image", "images"),
    "depth": ("depth", "groundtruth_depth"),
    "sparse": ("sparse", "velodyne_raw"),
}
_SUFFIXES = IMAGE_SUFFIXES | DEPTH_SUFFIXES
_ROLE_WORD = re.compile(r"(?<![a-z])(depth|colou?r|rgb)(?![a-z])")
_TIMESTAMP = re.compile(r"[0-9]{9,12}\.[0-9]+")
_SAME_MOMENT = 0.02  # Seconds, as in TUM's own tools.


class Frame(NamedTuple):
    """An `.h5` file is its own colour and depth."""

    scene: Path
    colour: Path
    depth: Path
    sparse: Path | None = None


class _Scene(NamedTuple):
    root: Path
    colour: Path
    depth: Path
    sparse: Path | None


Found = tuple[list[Frame], list[Skipped]]


def find_split(root: Path, split: str) -> Found:
    """Return the frames of "train", "val" or "test". A folder without splits is all of the first and the last."""
    if listed := _split_file(root):
        return _listed_frames(listed, split)
    folders = {name: _subfolder(root, spellings) for name, spellings in SPLIT_NAMES.items()}
    if not any(folders.values()):
        return ([], []) if split == "val" else _frames_under(root, split)
    if not folders["test"] and folders["val"] and _subfolder(folders["val"], ("official",)):
        folders["val"], folders["test"] = None, folders["val"]  # NYUv2 keeps its test frames there.
    if folder := folders[split]:
        return _frames_under(folder, split)
    if split == "val":
        return [], []
    raise CalotypeError(f"{root} has no {split} folder. Add one, or give --data the folder of frames to use.")


def pair_frames(
    colour: Path, depth: Path, suffixes: frozenset[str] = _SUFFIXES
) -> tuple[list[tuple[Path, Path]], list[Skipped]]:
    """Match by name, and then by the time in the name (TUM). Both kinds may lie in one folder."""
    if colour.is_dir() and colour.samefile(depth):
        return _pair_side_by_side(find_files(depth, suffixes))
    pairs, unpaired = pair_by_name(colour, depth, suffixes)
    lefts = [path for path, _ in unpaired if path.is_relative_to(colour)]
    rights = [path for path, _ in unpaired if path.is_relative_to(depth)]
    pairs += _pair_by_time(_timed(lefts), _timed(rights))
    used = {path for pair in pairs for path in pair}
    return pairs, [skipped for skipped in unpaired if skipped.path not in used]


def _pair_side_by_side(files: list[Path]) -> tuple[list[tuple[Path, Path]], list[Skipped]]:
    """As in `7.color.png` with `7.depth.png`, `rgb_7.png` with `depth_7.png`, or `7.jpg` with `7.png`."""
    namesakes = defaultdict(list)
    for path in files:
        namesakes[path.parent, _ROLE_WORD.sub("", comparable(path.stem)).strip("_-. ")].append(path)
    pairs, skipped = [], []
    for paths in namesakes.values():
        colour, depth = min(paths, key=_depth_likeness), max(paths, key=_depth_likeness)
        if len(paths) == 2 and colour != depth and _depth_likeness(colour) <= 0 <= _depth_likeness(depth):
            pairs.append((colour, depth))
        else:
            skipped += [Skipped(path, "it is not one of a colour image and a depth map of one name") for path in paths]
    return pairs, skipped


def _depth_likeness(path: Path) -> int:
    """1 for a depth map, -1 for a colour image, and 0 where the name does not tell."""
    if word := _ROLE_WORD.search(comparable(path.stem)):
        return 1 if word[0] == "depth" else -1
    return (path.suffix.lower() not in IMAGE_SUFFIXES) - (path.suffix.lower() not in DEPTH_SUFFIXES)


def _timed(paths: list[Path]) -> list[Path]:
    """Return the files that are named by a time, in its order."""
    timed = [path for path in paths if _TIMESTAMP.fullmatch(path.stem)]
    return sorted(timed, key=lambda path: float(path.stem))


def _pair_by_time(lefts: list[Path], rights: list[Path]) -> list[tuple[Path, Path]]:
    if not (lefts and rights):
        return []
    left_times = np.array([float(path.stem) for path in lefts])
    right_times = np.array([float(path.stem) for path in rights])

    def nearest(times: np.ndarray, among: np.ndarray) -> np.ndarray:
        return np.searchsorted((among[1:] + among[:-1]) / 2, times)

    back = nearest(right_times, left_times)
    return [
        (lefts[left], rights[right])
        for left, right in enumerate(nearest(left_times, right_times))
        if back[right] == left and abs(left_times[left] - right_times[right]) <= _SAME_MOMENT
    ]


def _frames_under(root: Path, split: str) -> Found:
    files = find_files(root, _SUFFIXES | {".h5"})
    frames = [Frame(path.parent, path, path) for path in files if path.suffix.lower() == ".h5"]
    skipped: list[Skipped] = []
    read: set[Path | None] = set()
    for scene in _scenes_under(root, files, split):
        pairs, unpaired = pair_frames(scene.colour, scene.depth)
        skipped += unpaired
        points = dict(pair_frames(scene.depth, scene.sparse)[0]) if scene.sparse else {}
        for colour, depth in pairs:
            if scene.sparse and depth not in points:
                skipped.append(Skipped(depth, f"no file of that name in {scene.sparse}"))
            else:
                frames.append(Frame(scene.root, colour, depth, points.get(depth)))
        read |= {scene.colour, scene.depth, scene.sparse}
    strays = defaultdict(list)
    for path in files:
        if path.suffix.lower() != ".h5":
            strays[path.parent].append(path)
    reason = "its pictures are not in a scene's rgb/ or depth/ folder"
    has_scenes = bool(frames)  # Beside those, namesakes are more likely previews.
    for folder, paths in strays.items():
        if read.isdisjoint([folder, *folder.parents]):
            pairs, unpaired = _pair_side_by_side([] if has_scenes else paths)
            frames += [Frame(folder, colour, depth) for colour, depth in pairs]
            skipped += unpaired if pairs else [Skipped(folder, reason)]
    return frames, skipped


def _scenes_under(root: Path, files: list[Path], split: str) -> list[_Scene]:
    folders: dict[Path, None] = {}
    for parent in dict.fromkeys(path.parent for path in files):
        below_root = len(parent.parts) - len(root.parts)
        folders |= dict.fromkeys([parent, *parent.parents][:below_root])
    scenes = [_kitti_camera(folder) or _scene_of(folder, split) for folder in folders]
    return list(dict.fromkeys(filter(None, scenes)))


def _scene_of(folder: Path, split: str) -> _Scene | None:
    """Return the scene whose true depth `folder` holds. A scan without dense truth can be scored on its own points."""
    name, scene = folder.name.lower(), folder.parent
    is_lone_scan = split == "test" and name in _FOLDERS["sparse"] and not _subfolder(scene, _FOLDERS["depth"])
    if not (name in _FOLDERS["depth"] or is_lone_scan):
        return None
    colour = _subfolder(scene, _FOLDERS["colour"])
    if colour is None:
        return None
    if is_lone_scan:
        return _Scene(scene, colour, folder, None)
    return _Scene(scene, colour, _subfolder(scene, _FOLDERS["depth"]) or folder, _subfolder(scene, _FOLDERS["sparse"]))


def _kitti_camera(folder: Path) -> _Scene | None:
    """Return the scene of DRIVE/proj_depth/groundtruth/CAMERA, whose colour is in DRIVE/CAMERA/data."""
    if folder.parts[-3:-1] != ("proj_depth", "groundtruth"):
        return None
    drive = folder.parents[2]
    colour, sparse = drive / folder.name / "data", drive / "proj_depth" / "velodyne_raw" / folder.name
    if not colour.is_dir():
        return None
    return _Scene(drive, colour, folder, sparse if sparse.is_dir() else None)


def _subfolder(parent: Path, names: tuple[str, ...]) -> Path | None:
    found = sorted(path for path in parent.iterdir() if path.name.lower() in names and path.is_dir())
    if len(found) > 1:
        raise CalotypeError(f"{parent} has both {found[0].name} and {found[1].name}. Keep one of them there.")
    return found[0] if found else None


def _split_file(root: Path) -> Path | None:
    if not root.is_dir():
        if root.suffix.lower() != ".json":
            raise CalotypeError(f"{root} is not a folder. Give --data a folder of frames, or a JSON split file.")
        return root
    candidates = [path for path in root.iterdir() if path.suffix.lower() == ".json" and path.name[0] != "."]
    found = [path for path in sorted(candidates) if _lists(path)]
    if len(found) > 1:
        raise CalotypeError(f"{root} has the split files {found[0].name} and {found[1].name}. Give --data one.")
    return found[0] if found else None


def _lists(path: Path) -> dict[str, object]:
    content = read_json(path)
    keys = {key.strip().lower(): key for key in content} if isinstance(content, dict) else {}
    return {split: content[keys[name]] for split, names in SPLIT_NAMES.items() for name in names if name in keys}


def _listed_frames(path: Path, split: str) -> Found:
    entries = _lists(path).get(split, [])
    expected = 'a list like [{"filename": "train/kitchen/00001.h5"}]'
    if not isinstance(entries, list):
        raise CalotypeError(f"{path}: {split!r} should be {expected}.")
    frames, skipped = [], []
    for number, entry in enumerate(entries, start=1):
        name = entry.get("filename") if isinstance(entry, dict) else entry
        if not isinstance(name, str):
            raise CalotypeError(f"{path}: entry {number} of {split!r} names no file. It should be {expected}.")
        file = inside(path.parent, name.strip())
        try:
            file.stat()
        except (OSError, ValueError):
            skipped.append(Skipped(file, f"listed in {path.name}, but not there"))
        else:
            frames.append(Frame(file.parent, file, file))
    return frames, skipped
