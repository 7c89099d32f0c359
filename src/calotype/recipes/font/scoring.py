"""L1, RMSE, SSIM and LPIPS on the four splits, beside three baselines."""

import logging

import torch
from torch import Tensor

from calotype.engine.contract.samples import Samples
from calotype.engine.contract.scorer import Scorer, Scores
from calotype.errors import CalotypeError
from calotype.nn import metrics
from calotype.nn.perceptual import load_lpips
from calotype.recipes.font.data import SPLITS, Example, ScoredSamples
from calotype.recipes.font.prediction import FontModel

log = logging.getLogger(__name__)

_SMALLEST_FOR_LPIPS = 32


class FontScorer(Scorer[FontModel]):
    main_score = "l1"
    higher_is_better = False

    def __init__(self, model: FontModel, samples: Samples, *, in_training: bool) -> None:
        super().__init__(model, samples, in_training=in_training)
        assert isinstance(samples, ScoredSamples)
        self.font_names = samples.glyphs.font_names
        self.lpips = None
        if (name := model.settings.evaluation.backbone) and model.settings.size >= _SMALLEST_FOR_LPIPS:
            try:
                self.lpips = load_lpips(name).to(model.runtime.device)
            except CalotypeError as error:
                log.warning("LPIPS is left out. %s", error)

    def measure(self, batch: Example[Tensor]) -> dict[str, Tensor]:
        sample, model = batch.sample, self.model
        content, target = model.levels(sample.content[:, None]), model.levels(sample.target[:, None])
        with model.inference():
            drawn = model(content, model.levels(sample.references))
            wrong = model(content, model.levels(batch.wrong_references))
        answers = {"": drawn, "content/": content, "blank/": torch.ones_like(target), "wrong_references/": wrong}
        rows = {}
        for prefix, answer in answers.items():
            rows[f"{prefix}l1"] = metrics.l1(answer, target)
            rows[f"{prefix}rmse"] = metrics.mse(answer, target).sqrt()
            rows[f"{prefix}ssim"] = metrics.ssim(answer, target, uniform=True)
            if self.lpips:
                pair = (each.float().expand(-1, 3, -1, -1) for each in (answer, target))
                rows[f"{prefix}lpips"] = self.lpips(*pair, normalize=True).flatten()
        ink = 1 - torch.cat([drawn, target], 1).mean((2, 3))
        return rows | {"ink": ink, "split": batch.split, "font": sample.font}

    def summarise(self, rows: dict[str, Tensor]) -> Scores:
        """The scores are those of the hardest split that there is."""
        rows = dict(rows)
        ink, split, font = rows.pop("ink"), rows.pop("split"), rows.pop("font")
        by_split = {
            SPLITS[number]: Scorer.summarise(self, {name: row[split == number] for name, row in rows.items()})
            for number in sorted(set(split.tolist()))
        }
        *easier, hardest = by_split
        result, shares = by_split[hardest], {}
        for number in sorted(set(font[split == split.max()].tolist())):
            drawn, real = ink[(font == number) & (split == split.max())].mean(0).tolist()
            shares[self.font_names[number]] = {"drawn": drawn, "real": real}
        splits = {
            name: {"scores": dict(each.scores), "baselines": each.baselines, "count": each.count}
            for name, each in by_split.items()
        }
        result.details = {"splits": splits, "ink": shares}
        if self.lpips:
            result.details["backbone"] = self.model.settings.evaluation.backbone
        if self.in_training:  # So that every split gets its curves.
            result.scores |= {f"{name}_{key}": value for name in easier for key, value in by_split[name].scores.items()}
        return result
