"""Each recipe's demo data and a barely trained run on it, made once for all test processes."""

from filelock import FileLock

import calotype
from calotype.engine.contract.registry import find_recipe
from calotype.engine.storage.run_folder import RunFolder
from calotype.engine.training.demo import demo_data


class TinyRuns:
    def __init__(self, folder):
        self.folder, self._demos = folder, {}

    def demo(self, recipe):
        if recipe not in self._demos:
            with FileLock(self.folder / f"{recipe}.lock"):
                self._demos[recipe] = demo_data(find_recipe(recipe), RunFolder(self.folder / recipe))
        return self._demos[recipe]

    def run(self, recipe):
        data, run = self.demo(recipe).data, self.folder / recipe
        with FileLock(self.folder / f"{recipe}.lock"):
            if not (run / "report.html").exists():
                calotype.train(recipe, data, run, preset="tiny", settings={"steps": 6, "workers": 0})
        return run
