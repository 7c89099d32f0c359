import subprocess
import sys

import pytest

from calotype.engine.contract.registry import find_recipe
from calotype.engine.runtime.device import Runtime
from calotype.engine.training.trials import Trials
from calotype.errors import CalotypeError

MEDIA_LIBRARIES = (
    "av fontTools google_crc32c h5py imagecodecs lmdb OpenEXR openpyxl pi_heif pypdfium2 reportlab skimage tflite "
    "tifffile trimesh zxingcpp"
)


def test_it_runs_without_media_libraries():
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({MEDIA_LIBRARIES.split()})); from calotype.cli import main; "
        "sys.exit(main(['doctor', '--device', 'cpu', '--precision', 'fp32']))"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("ms a step") == 5 and "torch 2." in result.stdout and "No GPU is used." in result.stdout


def test_a_wrong_kernel_is_reported_and_the_other_recipes_are_still_tried(cli, monkeypatch):
    recipe = find_recipe("face")
    real_step = recipe.step

    def step(self, batch, context):
        spoilt = batch._replace(image=batch.image // 2) if self.model.runtime.optimized else batch
        return real_step(self, spoilt, context)

    monkeypatch.setattr(recipe, "step", step)
    result = cli("doctor", "face", "deblur", "--device", "cpu", "--precision", "fp32")
    face, deblur = result.out.split("\n\n")[1:]
    assert result.code == 1 and "1 check(s) failed" in result.err
    assert "FAILED" in face and "FAILED" not in deblur and "ok" in deblur


def test_a_resume_that_differs_is_caught(monkeypatch):
    trials = Trials(find_recipe("deblur"), "tiny", Runtime())
    assert trials.resume().startswith("0 from")
    monkeypatch.setattr("calotype.engine.training.build._load_groups", lambda *_: None)
    with pytest.raises(CalotypeError, match="from an unbroken run's weights, which is over 0"):
        trials.resume()
