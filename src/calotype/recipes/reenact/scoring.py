"""Self-reenactment scores, how much pose and expression leak into each other, and scores across people."""

import logging
import math

import torch
from torch import Tensor

from calotype.engine.contract.scorer import Scorer, Scores
from calotype.errors import CalotypeError
from calotype.media.faces.mesh import face_mesh
from calotype.nn import metrics
from calotype.nn.pictures import from_signed, signed_from_pixels
from calotype.recipes.reenact.data import Animations, Example
from calotype.recipes.reenact.following import mean_scores, score_pairs
from calotype.recipes.reenact.moves import moved
from calotype.recipes.reenact.networks.base import Portrait
from calotype.recipes.reenact.prediction import ReenactModel

log = logging.getLogger(__name__)

_METRICS = {"psnr": metrics.psnr, "ssim": metrics.ssim, "l1": metrics.l1}
_HEAD_MOVES = ("shift", "shift", "turn", "zoom")


class ReenactScorer(Scorer[ReenactModel]):
    """Frame 0 of each clip is driven by the later frames. Scores are means over frames, then over clips."""

    main_score = "psnr"

    def measure(self, batch: Example) -> dict[str, Tensor]:
        first, later = (signed_from_pixels(pixels, self.model.runtime.dtype) for pixels in batch[:2])
        # In turn, frames get each head move at its full size, one way and then the other.
        move = batch.number % len(_HEAD_MOVES)
        sign = (1 - 2 * (batch.number // len(_HEAD_MOVES) % 2)).to(later)[:, None]
        head = sign * torch.nn.functional.one_hot(move, len(_HEAD_MOVES))
        mouth = sign * sign.new_tensor([1.0, 1.0, -1.0])
        with self.model.inference():
            disturbed = moved(later, head=head), moved(later, mouth=mouth)
            source, driver, *others = self.model.generator.encode(first, later, *disturbed)
            expression, pose = source.with_expression(driver.motion), source.with_pose(driver.motion)
            results = {"": expression.with_pose(driver.motion).image, "copy/": first}
            rows = {"clip": batch.clip, "move": move}
            for cause, other in zip(("head", "mouth"), others, strict=True):
                rows[f"{cause}_in_expression"] = _change(source.with_expression(other.motion), expression)
                rows[f"{cause}_in_pose"] = _change(source.with_pose(other.motion), pose)
        for prefix, result in results.items():
            rows |= {prefix + name: score(from_signed(result), from_signed(later)) for name, score in _METRICS.items()}
        return rows

    def summarise(self, rows: dict[str, Tensor]) -> Scores:
        assert isinstance(self.samples, Animations)
        names = [prefix + name for prefix in ("", "copy/") for name in _METRICS]
        clips = {}
        for number in rows["clip"].unique().tolist():
            own = rows["clip"] == number
            clips[self.samples.clips[number].name] = {name: rows[name][own].mean().item() for name in names}
        columns = {}
        for name in names:
            columns[name] = torch.tensor([means[name] for means in clips.values()])
        result = super().summarise(columns)
        result.count = len(rows["clip"])
        result.scores["pose_leak"] = _ratio(rows["head_in_expression"], rows["head_in_pose"])
        result.scores["expression_leak"] = _ratio(rows["mouth_in_pose"], rows["mouth_in_expression"])
        by_move = {}
        for name in dict.fromkeys(_HEAD_MOVES):
            chosen = torch.tensor([move == name for move in _HEAD_MOVES])[rows["move"]]
            if chosen.any():
                by_move[name] = _ratio(rows["head_in_expression"][chosen], rows["head_in_pose"][chosen])
        result.details = {"clips": clips, "pose_leak_by_move": by_move}
        if not self.in_training and self.model.settings.evaluation.pairs:
            self._add_scores_across_people(result, self.samples)
        return result

    def _add_scores_across_people(self, result: Scores, samples: Animations) -> None:
        try:
            mesh = face_mesh()
        except CalotypeError as error:
            log.warning("The scores across people are left out. %s", error)
            return
        pairings = list(score_pairs(self.model, mesh, samples.clips))
        result.scores |= mean_scores(pairings)
        result.details["pairs"] = [pairing._asdict() for pairing in pairings]


def _change(after: Portrait, before: Portrait) -> Tensor:
    return metrics.l1(from_signed(after.image), from_signed(before.image))


def _ratio(wrong: Tensor, right: Tensor) -> float:
    """The wrong branch's change over the right one's: 1 where neither moves, so that deafness scores badly."""
    floor = math.ulp(1.0)
    return (wrong.double().mean().item() + floor) / (right.double().mean().item() + floor)
