"""Whole commands on small inputs, as a user waits for them."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from PIL import Image
from skimage.data import astronaut

from benchmarks.depth import frame
from benchmarks.font import letters
from benchmarks.timing import race
from benchmarks.work import untrained
from calotype.engine.runtime.device import Runtime
from calotype.engine.storage.model_file import encode_model, header_for
from calotype.recipes.deblur.example import shaken_photos
from calotype.recipes.deblur.training import Deblur

_PREDICTIONS = {
    "NAFNet, 128 px": "deblur shaken.png --model nafnet.safetensors --out out.png",
    "deblur, 128 px": "deblur shaken.png --out out.png",
    "depth, 228 x 304": "depth --color colour.png --depth sparse.png --out out.png",
    "font, two glyphs from 24": "font --references hand --text ab --out glyphs",
    "font, the same without fitting": "font --references hand --text ab --fit-steps 0 --out glyphs",
    "face, drawing one": "face --out out.png",
    "face, editing 256 px": "face portrait.png --attribute Smiling=0 --out out.png",
    "reenact, one frame of 256 px": "reenact --source portrait.png --driving portrait.png --out out.png",
}


def waiting_times(runtime: Runtime) -> dict[str, tuple[float, float]]:
    """Each command's seconds, and those of a bare `import torch` that took turns with it."""
    program = [sys.executable, "-m", "calotype"]
    flags = ["--overwrite", "--device", str(runtime.device), "--precision", runtime.precision]
    commands = {"--help": [*program, "--help"]}
    commands |= {
        f"predict {name}": [*program, "predict", *words.split(), *flags] for name, words in _PREDICTIONS.items()
    }
    with tempfile.TemporaryDirectory() as scratch:
        _write_inputs(Path(scratch))
        compiling = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}  # As pip.
        run, found = partial(subprocess.run, cwd=scratch, env=compiling, check=True, capture_output=True), {}
        for name, command in commands.items():
            both = {"ours": partial(run, command), "torch": partial(run, [sys.executable, "-c", "import torch"])}
            seconds = race(both, Runtime())
            found[name] = seconds["ours"], seconds["torch"]
    return found


def _write_inputs(folder: Path) -> None:
    colour, sparse, _ = frame()
    pictures = {
        "shaken": shaken_photos()["astronaut"][40:168, 160:288],
        "portrait": astronaut()[:256, 96:352],
        "colour": colour,
        "sparse": (1000 * sparse).astype("uint16"),
    }
    pictures |= {f"hand/{letter}": glyph for letter, glyph in letters("DejaVuSerif").items()}
    (folder / "hand").mkdir()
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(folder / f"{name}.png")
    nafnet = untrained(Deblur, {}, {}, "nafnet")
    (folder / "nafnet.safetensors").write_bytes(encode_model(header_for(Deblur, nafnet), nafnet.state_dict()))
