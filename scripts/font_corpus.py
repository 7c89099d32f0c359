"""Build the data of the default font model: python scripts/font_corpus.py FOLDER

It downloads about 1 GB of packages with Debian 12's apt-get and with npm, installs nothing, and writes FOLDER/data.
Every face is under the OFL, Apache-2.0, MIT or BSD licence, or in the public domain. None is of the families that the
manual tests on: Motoya (which includes Kosugi), Dejima, Seto, cwTeX, Yusei Magic and Aoyagi Soseki.
"""

import subprocess
import sys
import tarfile
from pathlib import Path
from string import ascii_letters, digits

from calotype.recipes.font.glyphs.character_sets import SETS
from calotype.recipes.font.painting.faces import FOLDER
from calotype.recipes.font.preparation import Request, prepare

DEBIAN = {
    "fonts-aoyagi-kouzan-t": ["AoyagiKouzanT.ttf"],  # Public domain
    "fonts-kiloji": ["kiloji_b.ttf"],  # BSD-3-Clause
    "fonts-klee": ["KleeOne-SemiBold.ttf"],
    "fonts-konatu": ["Konatu.ttf"],  # MIT
    "fonts-kouzan-mouhitsu": ["kouzan-mouhitsu.ttf"],  # Public domain
    "fonts-lxgw-wenkai": ["LXGWWenKai-Light.ttf", "LXGWWenKai-Bold.ttf"],
    "fonts-reggae": ["ReggaeOne-Regular.ttf"],
    "fonts-rocknroll": ["RocknRollOne-Regular.ttf"],
    "fonts-sawarabi-mincho": ["sawarabi-mincho-medium.ttf"],
    "fonts-smiley-sans": ["SmileySans-Oblique.ttf"],
    "fonts-stick": ["Stick-Regular.ttf"],
    "fonts-wqy-microhei": ["wqy-microhei.ttc"],  # Apache-2.0
    "fonts-yozvox-yozfont-standard-kana": ["YOzRS_.ttf", "YOzBS_.ttf"],
}
FONTSOURCE = {
    "biz-udgothic@5.3.0": ("japanese", [400, 700]),
    "ibm-plex-sans-jp@5.3.0": ("japanese", [200, 600]),
    "kaisei-opti@5.2.8": ("japanese", [400, 700]),
    "kiwi-maru@5.3.0": ("japanese", [300, 400, 500]),
    "long-cang@5.3.0": ("chinese-simplified", [400]),
    "m-plus-1p@5.3.0": ("japanese", [300, 800]),
    "m-plus-rounded-1c@5.3.0": ("japanese", [100, 300, 400, 500, 700]),
    "ma-shan-zheng@5.3.1": ("chinese-simplified", [400]),
    "mochiy-pop-one@5.3.0": ("japanese", [400]),
    "noto-sans-sc@5.3.1": ("chinese-simplified", [100, 300, 500, 700, 900]),
    "noto-serif-sc@5.3.0": ("chinese-simplified", [200, 500, 700, 900]),
    "sawarabi-gothic@5.3.1": ("japanese", [400]),
    "shippori-mincho-b1@5.3.0": ("japanese", [400, 600, 800]),
    "yomogi@5.3.0": ("japanese", [400]),
    "zcool-kuaile@5.3.0": ("chinese-simplified", [400]),
    "zcool-qingke-huangyou@5.3.0": ("chinese-simplified", [400]),
    "zcool-xiaowei@5.3.0": ("chinese-simplified", [400]),
    "zen-kaku-gothic-antique@5.3.0": ("japanese", [300, 700]),
    "zen-kurenaido@5.3.0": ("japanese", [400]),
    "zen-maru-gothic@5.3.1": ("japanese", [500]),
    "zen-old-mincho@5.3.0": ("japanese", [700]),
}
# The model's settings were chosen on these, so no face of their families is trained on.
HELD_OUT = ("kiloji", "kouzan-mouhitsu", "zen-maru-gothic", "zen-old-mincho")


def from_debian(package: str, names: list[str], folder: Path) -> list[Path]:
    if not any(folder.glob(f"{package}_*.deb")):
        subprocess.run(["apt-get", "download", package], cwd=folder, check=True)
    fonts = folder / "debian/usr/share/fonts"
    if not any(fonts.rglob(names[0])):
        subprocess.run(["dpkg-deb", "-x", next(folder.glob(f"{package}_*.deb")), folder / "debian"], check=True)
    return [next(fonts.rglob(name)) for name in names]


def from_fontsource(package: str, subset: str, weights: list[int], folder: Path) -> list[Path]:
    family, version = package.split("@")
    archive = folder / f"fontsource-{family}-{version}.tgz"
    if not archive.exists():
        subprocess.run(["npm", "pack", "--silent", f"@fontsource/{package}"], cwd=folder, check=True)
    paths = {f"{family}-{subset}-{weight}-normal.woff": folder / f"{family}-{weight}.woff" for weight in weights}
    with tarfile.open(archive) as files:
        for member in files:
            if path := paths.get(Path(member.name).name):
                path.write_bytes(files.extractfile(member).read())
    return list(paths.values())


def characters() -> list[str]:
    """Ideographs that Chinese and Japanese faces share, and some kana, letters and digits."""
    japanese = set(SETS["jis-1"]())
    shared = [character for character in SETS["gb2312-1"]() if character in japanese]
    return [*shared[::6], *SETS["kana"]()[1::8], *(ascii_letters + digits)[::3]]


if __name__ == "__main__":
    out = Path(sys.argv[1])
    packages = out / "packages"
    packages.mkdir(parents=True, exist_ok=True)
    fonts = []
    for package, names in DEBIAN.items():
        fonts += from_debian(package, names, packages)
    for package, (subset, weights) in FONTSOURCE.items():
        fonts += from_fontsource(package, subset, weights, packages)
    held_out = [font for font in fonts if font.name.startswith(HELD_OUT)]
    fonts += [FOLDER / "serif.woff2", FOLDER / "kai.woff2"]
    prepare(Request(fonts, FOLDER / "sans.woff2", held_out, characters()), out / "data")
