"""The `tiny` preset with each row of each recipe's table of networks.

Run under torchrun, this trains the cases that it is given, all in one launch, since a launch is slow.
"""

import json
import sys
from pathlib import Path

import calotype
import calotype.engine.reporting.report
from calotype.engine.contract.registry import find_recipe, recipe_names
from calotype.recipes.face.networks import ADJUSTERS

# What a kind needs beyond `tiny`, to be small, to be valid or to reach code that only it has.
FURTHER_SETTINGS = {
    "deblur-nafnet": {"network.encoder_blocks": [1, 1], "network.decoder_blocks": [1, 1]},
    "deblur-fftformer": {"network.encoder_blocks": [1, 1, 1], "size": 32},
    "deblur-deconvolver": {"network.stages": 2, "size": 32},
    "deblur-spandrel": {"network.options": {"nc": 4, "nb": 4}},
    "face-compact": {"network.adjuster": "residual", "data.augmentation": "shift", "loss.encoding": 0.1},
    "face-guided": {
        "network.adjuster": "morph",
        "network.noise": 58,
        "loss.redrawn": 0.5,
        "validation_share": 0.15,
        "data.augmentation": "adaptive",
    },
    "font-strokes": {"loss.bending": 0.001},
}


def _cases():
    for recipe in recipe_names():
        kinds = find_recipe(recipe).settings_type.network_kinds
        if not kinds:
            yield recipe, recipe, {}
        for kind, network in kinds.items():
            if getattr(network, "learns", True):
                yield f"{recipe}-{kind}", recipe, {"network.kind": kind}
    for adjuster in ADJUSTERS:
        if adjuster not in ("published", "morph"):  # Those are the cases face-published and face-guided.
            yield f"face-adjuster-{adjuster}", "face", {"network.adjuster": adjuster}


CASES = {name: (recipe, settings | FURTHER_SETTINGS.get(name, {})) for name, recipe, settings in _cases()}


if __name__ == "__main__":
    out, data_by_case = Path(sys.argv[1]), json.loads(sys.argv[2])
    calotype.engine.reporting.report.draw_chart = lambda *_: b""
    for case, data in data_by_case.items():
        recipe, settings = CASES[case]
        settings = settings | {"steps": 6, "workers": 0}
        calotype.train(recipe, data, out / case, preset="tiny", settings=settings, device="cpu", precision="fp32")
