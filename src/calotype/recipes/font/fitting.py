"""A painter and a layout, fitted to the glyphs of one font."""

import copy
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from calotype.engine.runtime.device import Runtime
from calotype.media.files.progress import with_progress
from calotype.nn.muon import muon_direction
from calotype.nn.pictures import to_pixels
from calotype.nn.weight_forms import keep_weights_ready
from calotype.recipes.font.glyphs.rendering import Grey
from calotype.recipes.font.networks.base import Generator
from calotype.recipes.font.painting.alignment import align
from calotype.recipes.font.painting.distances import inked, moved, signed_distances
from calotype.recipes.font.painting.faces import as_ink
from calotype.recipes.font.painting.layout import Layout
from calotype.recipes.font.painting.losses import Goal, cropped, goal_for, painting_terms
from calotype.recipes.font.settings import FitSettings

_BATCH = 4  # Small batches keep the activations in the processor's cache.
_MOST_STEPS_PER_REFERENCE = 10
_PAINTED_SHARE = 0.625
_ROUNDS = 3
_WARMUP, _BETAS = 10, (0.9, 0.99)
_STYLE_RATE = 10  # Times that of the weights.
_NEAR, _LEAST_DROPPED = 9, 12  # The side of a window, and the pixels in it that make a stroke.


class FittedFont:
    """References whose characters `content` has are examples to learn from. The others give only the first style."""

    def __init__(
        self,
        painter: Generator[Tensor],
        content: Mapping[str, Grey],
        references: Mapping[str, Grey],
        settings: FitSettings,
        runtime: Runtime,
    ) -> None:
        self.runtime, self.settings = runtime, settings
        paired = [character for character in references if character in content]
        with torch.inference_mode(False), torch.no_grad():
            self.painter = copy.deepcopy(painter).requires_grad_()
            styles = [self.painter.encode(1 - ink) for ink in self._ink(references, list(references)).split(_BATCH)]
            self.style = nn.Parameter(torch.cat(styles).mean((0, 1)))
            self.layout = None
            if paired:
                plain, target = self._distances(content, paired), self._distances(references, paired)
                self.layout = Layout(paired, plain, target)
                if settings.steps:
                    self._fit(self._laid_out(paired, plain), target)
        keep_weights_ready(self.painter)

    def draw(self, content: Mapping[str, Grey]) -> Iterator[tuple[str, Grey]]:
        everything = list(content)
        for first in range(0, len(everything), _BATCH):
            characters = everything[first : first + _BATCH]
            with torch.no_grad(), self.runtime.fast_cpu_inference(self.painter):
                start = self._laid_out(characters, self._distances(content, characters))
                ink = with_every_stroke(inked(self._paint(start)), inked(start))
            yield from zip(characters, to_pixels(1 - ink)[..., 0], strict=True)

    def _fit(self, laid_out: Tensor, target: Tensor) -> None:
        """The better the painter is, the better its work can be aligned with the references, so the two take turns."""
        steps, lr = min(self.settings.steps, _MOST_STEPS_PER_REFERENCE * len(target)), self.settings.lr
        random = np.random.default_rng(0)
        # No Optimizer, because the first one imports PyTorch's compiler, which takes as long as PyTorch itself.
        rates = dict.fromkeys(self.painter.parameters(), lr) | {self.style: _STYLE_RATE * lr}
        states: dict[Tensor, dict[str, Tensor]] = {parameter: {} for parameter in rates}
        steps_per_round = steps // _ROUNDS + 1
        for step in with_progress(range(steps), steps, "Learning your style"):
            if step % steps_per_round == 0:
                examples = self._examples(laid_out, target, closely=step // steps_per_round == _ROUNDS - 1)
            start, distances, trust = examples[random.integers(len(examples), size=_BATCH).tolist()].split(1, 1)
            start, goal = cropped(start, Goal(distances, trust), _PAINTED_SHARE, random)
            with torch.enable_grad():
                terms = painting_terms(self._paint(start), goal)
                loss = torch.stack(list(terms.values())).sum()
            pace = min((step + 1) / _WARMUP, 1 - step / (steps + 1))
            for parameter, gradient in zip(rates, torch.autograd.grad(loss, [*rates], allow_unused=True), strict=True):
                if gradient is not None:
                    parameter.sub_(muon_direction(states[parameter], gradient, _BETAS), alpha=pace * rates[parameter])

    def _examples(self, laid_out: Tensor, target: Tensor, *, closely: bool) -> Tensor:
        """Each reference's aligned content and its goal, as three channels."""
        examples = []
        for content, real in zip(laid_out.split(2 * _BATCH), target.split(2 * _BATCH), strict=True):
            start = signed_distances(inked(moved(content, align(self._paint(content), real, closely=closely))))
            examples.append(torch.cat([start, *goal_for(start, real)], 1))
        return torch.cat(examples)

    def _laid_out(self, characters: Sequence[str], plain: Tensor) -> Tensor:
        if self.layout is None:
            return plain
        pairs = zip(characters, plain.split(1), strict=True)
        grids = torch.cat([self.layout.grid(character, content) for character, content in pairs])
        return signed_distances(inked(moved(plain, grids)))

    def _paint(self, content: Tensor) -> Tensor:
        distances = self.painter.draw(content, self.style.expand(len(content), 1, 1, -1)).distances
        assert distances is not None
        return distances

    def _distances(self, glyphs: Mapping[str, Grey], characters: Sequence[str]) -> Tensor:
        return torch.cat([signed_distances(ink) for ink in self._ink(glyphs, characters).split(_BATCH)])

    def _ink(self, glyphs: Mapping[str, Grey], characters: Sequence[str]) -> Tensor:
        return self.runtime.move(as_ink([glyphs[character] for character in characters]))


def with_every_stroke(painted: Tensor, content: Tensor) -> Tensor:
    """Put the content's own ink back wherever the painter left none near it."""
    lost = (content > 0.5) & (_window_sums(painted) < 1)
    is_dropped = _window_sums(lost.to(content)) >= _LEAST_DROPPED
    if not is_dropped.any():
        return painted
    return painted.maximum(content * (_window_sums(_window_sums(is_dropped.to(content))) > 0))


def _window_sums(pictures: Tensor) -> Tensor:
    places = torch.arange(pictures.shape[-1], device=pictures.device)
    band = ((places[:, None] - places).abs() <= _NEAR // 2).to(pictures)
    return band @ pictures @ band
