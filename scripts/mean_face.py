"""Print the Fréchet distance of a generator that always draws the mean face: python scripts/mean_face.py RUN DATA"""

import sys
from pathlib import Path

import numpy as np
import torch

import calotype
from calotype.recipes.face.data import Faces
from calotype.recipes.face.features import Extractor
from calotype.recipes.face.training import Face

if __name__ == "__main__":
    model = calotype.load(sys.argv[1], precision="fp32")
    test, evaluation = Face.test_data(Path(sys.argv[2]), model), model.settings.evaluation
    training = Faces(test.training, model.settings)
    mean = np.mean([training.example(index).image for index in range(len(training))], 0, np.float32) / 255
    extractor = Extractor(evaluation.backbone, evaluation.backbone_size, model.runtime)
    drawn = extractor(torch.from_numpy(mean).permute(2, 0, 1)[None]).pooled.expand(len(test), -1)
    print(f"{calotype.frechet_distance(drawn, extractor.of_split(test)[0].pooled):.1f}")
