"""Each recipe's demo data and a barely trained run on it, made once for all test processes."""

import shutil

from filelock import FileLock

import calotype
from calotype.engine.contract.registry import find_recipe
from calotype.engine.storage.run_folder import RunFolder
from calotype.engine.training.demo import demo_data
from calotype.media.text.tables import read_attributes
from tests.shared import DATA


class TinyRuns:
    def __init__(self, folder):
        self.folder, self._demos = folder, {}

    def demo(self, recipe):
        if recipe not in self._demos:
            with FileLock(self.folder / f"{recipe}.lock"):
                self._demos[recipe] = demo_data(find_recipe(recipe), RunFolder(self.folder / recipe))
        return self._demos[recipe]

    def faces(self):
        """Twenty-four real faces, with their table."""
        folder, source = self.folder / "real-faces", DATA / "face"
        with FileLock(self.folder / "real-faces.lock"):
            if not folder.exists():
                table = read_attributes(source / "list_attr.txt")
                folder.mkdir()
                rows = [",".join(["file", *table.names])]
                for name, values in zip(table.files[:24], table.values.astype(int), strict=False):
                    shutil.copy(source / "images" / name, folder)
                    rows.append(",".join([name, *map(str, values)]))
                (folder / "attributes.csv").write_text("\n".join(rows))
        return folder

    def run(self, recipe):
        data, run = self.demo(recipe).data, self.folder / recipe
        with FileLock(self.folder / f"{recipe}.lock"):
            if not (run / "report.html").exists():
                calotype.train(recipe, data, run, preset="tiny", settings={"steps": 6, "workers": 0})
        return run
